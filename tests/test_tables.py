import csv
import io
import random
import re
import warnings

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deap_transfer import binpacking as bp
from deap_transfer import ucarp
from deap_transfer.errors import InputError, TransferWarning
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


@pytest.mark.filterwarnings("ignore:.*is read as a name")
@given(st.lists(st.tuples(names, st.floats(allow_nan=False)), min_size=1, max_size=4))
def test_what_is_written_is_read_back(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    write_table(path, ["name", "size"], rows)
    assert [tuple(row.values()) for _, row in read_table(path, COLUMNS)] == rows


def streets(path):
    return ucarp.load_instance(path, depot="Depot", capacity=1000)


def test_a_street_behind_a_hash_and_a_space_is_a_comment(tmp_path):
    rows = "Depot,Mill,4,3\n# Mill,Church,5,6\nMill,Church,2,1\nChurch,Depot,6,2\n"
    (tmp_path / "s.csv").write_text(f"from,to,cost,demand\n{rows}")
    with pytest.warns(TransferWarning, match="line 3: .*comment"):
        town = streets(tmp_path / "s.csv")
    assert (town.n_tasks, set(town.nodes)) == (3, {"Depot", "Mill", "Church"})


@pytest.mark.parametrize("cell", ["9", "closed"])
def test_a_column_of_costs_under_an_unknown_heading_is_named(tmp_path, cell):
    (tmp_path / "s.csv").write_text("from,to,cost,demand\nDepot,A,4,3\nDepot,B,4,3\n")
    (tmp_path / "d.csv").write_text(f"day,from,to,demand,toll\n1,Depot,A,2,\n1,Depot,B,2,{cell}\n")
    with pytest.warns(TransferWarning, match="under 'toll' are not used"):
        ucarp.read_days(tmp_path / "d.csv", streets(tmp_path / "s.csv"))


def as_people_write(rng, columns):
    """Return a table's text, each row's line, and the heading of an extra column of numbers."""
    count = len(next(iter(columns.values())))
    prefixes = rng.choice([["#"], ["P"], ["#", "P"], ["# ", "P"], ["P", None]])
    ids = [f"{p}{1000 + n}" if (p := rng.choice(prefixes)) else "" for n in range(count)]
    extra = rng.choice([None, None, "times", "width", "item count"])
    others = {
        "ref": ids,
        "note": [rng.choice(["", "fragile", "a, b; c", "Total Care Kit", "#x"]) for _ in ids],
        extra: [rng.choice(["", "2", "3"]) for _ in ids[1:]] + ["7"],
    }
    chosen = {name: cells for name, cells in others.items() if name == extra or rng.random() < 0.7}
    table = [*columns.items(), *((name, cells) for name, cells in chosen.items() if name)]
    rng.shuffle(table)
    text = io.StringIO()
    writer = csv.writer(
        text, delimiter=rng.choice(",;\t|"), lineterminator=rng.choice(["\n", "\r\n"])
    )
    writer.writerows(
        rng.sample([["Stock list"], ["2024 orders"], [], ["# by hand"]], rng.randrange(3))
    )
    writer.writerow(rng.choice([str, str.upper, str.title])(name) for name, _ in table)
    lines = []
    for row in zip(*(cells for _, cells in table), strict=True):
        if rng.random() < 0.2:
            writer.writerow(rng.choice([[], ["", ""], ["# checked on 3 May"], ["#todo"]]))
        writer.writerow(row)
        lines.append(text.getvalue().count("\n"))
    return text.getvalue(), lines, extra


@pytest.mark.parametrize("kind", ["items", "streets", "days"])
def test_a_random_table_is_read_whole_or_what_is_left_out_is_named(tmp_path, kind):
    path, whole = tmp_path / "table.csv", 0
    for seed in range(200):
        rng = random.Random(seed)
        amounts = rng.sample(range(50, 100), rng.randint(1, 6))
        ends = {"from": ["Depot"] * len(amounts), "to": [f"#{amount}" for amount in amounts]}
        if kind == "items":
            columns, read_back = {"size": amounts}, lambda: bp.read_instances(path, 100)[0].items
        elif kind == "streets":
            ends = {"from": ends["from"], "to": ends["to"], "cost": amounts}
            columns, read_back = ends | {"demand": amounts}, lambda: streets(path).demand
        else:
            write_table(
                path,
                [*ends, "cost", "demand"],
                [(*e, 1, 0.5) for e in zip(*ends.values(), strict=True)],
            )
            with warnings.catch_warnings(action="ignore"):
                town = streets(path)
            columns = ends | {"day": ["#1"] * len(amounts), "demand": amounts}
            read_back = lambda town=town: ucarp.read_days(path, town).demand[0]  # noqa: E731
        text, lines, extra = as_people_write(rng, columns)
        path.write_bytes(text.encode())
        with warnings.catch_warnings(record=True, action="always") as caught:
            found = [amount for amount in read_back().tolist() if amount != 0.5]
        told = " ".join(str(warning.message) for warning in caught).lower()
        named = re.findall(r"\d+", " ".join(re.findall(r"lines? ([\d, ]+): a row", told)))
        kept = [a for a, line in zip(amounts, lines, strict=True) if str(line) not in named]
        assert found == kept, text
        assert not extra or repr(extra) in told or kept[-1] != amounts[-1], text
        whole += found == amounts
    assert whole > 160
