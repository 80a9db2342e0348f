import pytest
from hypothesis import given
from hypothesis import strategies as st

from deap_transfer.errors import InputError
from deap_transfer.io.tables import Column, read_table, write_table

COLUMNS = {"name": Column(), "size": Column(("weight",), number=True)}


def read(folder, text, **limits):
    (folder / "t.csv").write_bytes(text.encode())
    return read_table(folder / "t.csv", COLUMNS, **limits)


@pytest.mark.parametrize(
    "text",
    [
        "name,size\na,1.5\nb,1200\n",
        "\ufeffNAME;Size\r\na;1,5\r\nb;1.200\r\n",
        "Weight [kg]\tnote\tName\r1.5\t\ta\r1,200\tx\tb",
        'sep=,\nStock, May 2025\n\nname, size,,\n a , 1.5,,\n,,,\n# checked\n"b","1,200.00"\n',
        'name,size\na,"1,5"\nname,size\nb,1\u00a0200\n',
        "name | size\na | 15e-1\nb | +1'200\n",
        "name   size\na      1.5\nb      1200\n",
        ",name,size\n0,a,1.5\n1,b,1200.0\n",
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    assert read(tmp_path, text).columns == {"name": ["a", "b"], "size": [1.5, 1200]}


def test_lines_count_titles_gaps_and_cells_of_several_lines(tmp_path):
    assert read(tmp_path, 'Title\nname,size\n\n"a\nb",1\nc,2\n').lines == [4, 6]


def test_a_point_in_a_comma_separated_file_is_a_decimal_point(tmp_path):
    assert read(tmp_path, "name,size\na,1.234\n").columns["size"] == [1.234]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name;size\na;1.234\n", "line 2: column 'size': '1.234' could mean 1.234 or 1234"),
        ('name,size\na,"1,234"\n', "line 2: .*could mean"),
        ("name;size\na;1.5\nb;2,5\nc;1,234\n", "line 4: .*could mean"),
        ("name,size\na,1,5\n", "line 2: this row has 3 cells, but the header has 2"),
        ("name,size\na,nan\n", "line 2: .*not a number"),
        ("name,size\na,1\nb\n", "line 3: column 'size': the cell is empty"),
        ("name,size,Size\na,1,2\n", "line 1: the column 'size' is there twice"),
        ("Title\nname,length\na,1\n", "line 2: the header lacks the column 'size'"),
        ('name,size,note\na,1,"5 inch\nb,2,\n', "line 2: a quote in this row is never closed"),
        ("a,1\n", "no header row with the columns: name, size"),
        ("", "no header row"),
        ("name,size\n", "no rows below the header"),
        ("name,size\n" + "a,1\n" * 4, "line 5: .*limit of 3"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=f"t.csv.*{message}"):
        read(tmp_path, text, max_rows=3)


def test_formulas_are_written_as_text_and_numbers_as_numbers(tmp_path):
    write_table(tmp_path / "t.csv", ["name", "size"], [["=1+1", -2.5], ["@x", 3]])
    assert (tmp_path / "t.csv").read_text() == "name,size\n'=1+1,-2.5\n'@x,3\n"


names = st.text('ab ,;"=-#\n', min_size=1).filter(lambda name: name == name.strip())


@given(st.lists(st.tuples(names, st.floats(allow_nan=False)), min_size=1, max_size=4))
def test_what_is_written_is_read_back(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    write_table(path, ["name", "size"], rows)
    assert [tuple(row.values()) for _, row in read_table(path, COLUMNS)] == rows
