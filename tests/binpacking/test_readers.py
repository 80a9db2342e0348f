from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest

from deap_transfer import InputError, TransferWarning
from deap_transfer import binpacking as bp
from deap_transfer.binpacking.sources import sizes_of

pytestmark = pytest.mark.filterwarnings("error::deap_transfer.TransferWarning")


def read(text, capacity=None, **options):
    Path("items.txt").write_bytes(text.encode())
    return bp.read_instances("items.txt", capacity, **options)


@pytest.mark.parametrize(
    ("text", "capacity"),
    [
        ("1\n u3\n 10 3 2\n4\n7\n2\n", None),
        ("1\r\n17\r\n10\t3\t2\r\n4\r\n\r\n7\r\n2", 10),
        ("u3\n10 3 2\n4\n7\n2\n", None),
        ("10 3 0\n4\n7\n2\n", None),
        ("3\n10\n4\n7\n2\n", None),
        ("My instance\n\n3\n10\n4\n7\n2\n", 10),
        ("3\n10\n4 1\n7\t1\n2 1\n", None),
        ("3\n10\n4 1\n7 1\n2 1\n", 10),
        ("4\n7\n2\n", 10),
        ("\ufeff# sizes\n4.0\n7 # large\n\n2\n", 10),
        ("size\n4\n7 # large\n2\n", 10),
        ("name,size,unit\nPC,4,pcs\n6 pcs,7,pcs\nc,2,pcs\n", 10),
        ("4, 7, 2", 10),
        ("4,7,2\n", 10),
        ("4 7 2\n", 10),
        ("Parcels, March\nWeight (kg)\n4\n7\n2\n", 10),
        ('"Size"\n"4"\n"7"\n"2"\n', 10),
        ("id,size\n1,4\n2,7\n3,2\n", 10),
        ("id size\n1 4\n2 7\n3 2\n", 10),
        ("Orders;;\nItem;WEIGHT (kg);Qty\na;4,0;1\n;;\nb;7;1\nz;5;0\nc;2;1\n", 10),
        ("size,note\n4,\n7,fragile\n2,\n", 10),
        ("0\n4\n7\n2\n", 10),
        (",0\n0,4\n1,7\n2,2\n", 10),
        ("Mass\n4\n# 5\n7\n2\n", 10),
        ("size count\n4 1\n7 1\n2 1\n", 10),
        ("No,OrderID,Price (EUR),size,fragile\n1,71,2.5,4,no\n2,72,3,7,yes\n3,9,1,2,no\n", 10),
    ],
)
def test_every_layout_gives_the_same_instance(text, capacity):
    [instance] = read(text, capacity)
    assert (instance.items.tolist(), instance.capacity, instance.scale) == ([4, 7, 2], 10, 1)


def test_instances_with_different_decimals_are_pooled_in_the_finest_units():
    Path("items.txt").write_text("2\n a\n 10 2 1\n4\n5\n b\n 10 1 1\n2.5\n")
    assert sizes_of("items.txt")[0] == bp.Empirical([40, 50, 25], 100)


def test_a_column_is_refused_for_a_layout_that_has_none():
    with pytest.raises(InputError, match="bpplib layout has no columns"):
        read("3\n10\n4\n7\n2\n", layout="bpplib", column="size")


def test_many_instances():
    first, second = read("2\n a\n 10 2 1\n4\n5\n b\n 1.0 1 1\n0.25\n")
    assert (first.name, first.best_known, first.items.tolist()) == ("a", 1, [4, 5])
    assert (second.name, second.capacity, second.items.tolist()) == ("b", 100, [25])


@pytest.mark.parametrize("text", ["0.1\n0.2\n", "size\n0,1\n0,2\n", "id;size\na;0,1\nb;0,2\n"])
def test_decimal_sizes_are_exact(text):
    [instance] = read(text, 0.3)
    assert (instance.items.tolist(), instance.capacity, instance.scale) == ([1, 2], 3, 10)


def test_floats_count_as_they_print():
    instance = bp.Instance.from_sizes(np.float32([0.1, 0.25]), 1)
    assert (instance.items.tolist(), instance.capacity) == ([10, 25], 100)
    with pytest.raises(InputError, match=r"fine enough for 0\.333.*round the sizes"):
        bp.Instance.from_sizes([Decimal(1) / 3], 1)
    assert bp.Instance.from_sizes([1 / 3], 1).items.tolist() == [3_333_334]


def test_a_column_and_a_layout_can_be_named():
    assert read("id,mass\n1,4\n2,7\n", 10, column="Mass")[0].items.tolist() == [4, 7]
    assert read("2\n9\n4\n7\n", 10, layout="list")[0].items.tolist() == [2, 9, 4, 7]


@pytest.mark.parametrize(
    ("text", "capacity", "words"),
    [
        ("", 10, "is empty"),
        ("4\n11\n", 10, r"line 2: item 2 \(11\) is larger than the capacity, 10"),
        ("2\n10\n4\n0\n", None, r"line 4: item 2 \(0\) is zero"),
        ("size\n4\n-1\n", 10, r"line 3: item 2 \(-1\) is negative"),
        ("4\nfive\n6\n", 10, "line 2: item 2: 'five' is not a number"),
        ("nan\n4\n", 10, "line 1: item 1: 'nan' is not a number"),
        ("size\nn/a\n4\n", 10, "line 2: .*'n/a' is not a number"),
        ("size\nabout 5\n4\n", 10, "line 2: .*'about 5' is not a number"),
        ("4\n#DIV/0!\n5\n", 10, "line 2: item 2: '#DIV/0!' is not a number"),
        ("id,size\na,4\nb,5\nTotal,9\n", 10, "line 4: this row seems to be a total"),
        ("id,size\na,4\nb,\n", 10, "line 3: .*empty"),
        ("5\n10\n4\n7\n", None, "announces 5 items but has 2"),
        ("5\n10\n4\n7\n", 10, "list of sizes, or a BPPLIB file"),
        ("1\na\n10 3 2\n4\n7\n", None, "instance a ends after 2 of its 3 items"),
        ("2\na\n10 4 2\n4\n7\nb\n10 1 1\n4\n", None, "instance a ends after 2 of its 4 items"),
        ("2\na\n10 3 2\n4\n7\nb\n10 1 1\n4\n", None, "instance a ends after 2 of its 3 items"),
        ("2\na\n10 1 1\n4\n", None, "ends after 1 of its 2 instances"),
        ("1\na\n10 1 1\n4\n5\n", None, "line 5: the file goes on"),
        ("1\na\n10 1 1\n4\n", 12, "gives the capacity 10, not 12"),
        ("1\na\n0 1 1\n4\n", None, "capacity .* is zero"),
        ("size\n4\n7\n", None, "give the capacity"),
        ("2\n9\n4\n7\n", 10, "list of sizes, or a BPPLIB file"),
        ("item,mass\n1,4\n2,7\n", 10, "lacks the column 'size'"),
        ("1,4\n2,7\n", 10, "one size or two columns"),
        ("1 4\n2 7\n", 10, "several numbers"),
        ("No;Part;Cut\n1;;\n2;;\n3;rail;600\n", 1000, "it has 'No', 'Part', 'Cut'.*--column"),
        ("100\n45 10\n36 4\n", None, r"the number of rows \(2\) and then the capacity"),
        ("100\n45 10\n36 4\n", 100, r"the number of rows \(2\) and then the capacity"),
        ("name,size\nA,1.200\nB,900\n", 2000, "line 2: .*could mean 1.2 or 1200"),
        ("name,size,weight\nA,4,5\n", 10, "'weight' could change the result"),
        ("size,no,item weight\n60,,\n30,2,5\n", 100, "'no', 'item weight' could change"),
        ("size,,name\n60,3,a\n30,2,b\n", 100, "'column 2=MEANING'"),
        ("name,size\na,60\n#b,50\nc,55\n", 100, "line 3: '#b' may be a name or a comment"),
        ("name,size,Total number\nA,4,5\n", 10, "'Total number' could change"),
        ("name,size,Order,Lot\nA,4,5,2\nB,2,7,9\n", 10, "'Order', 'Lot' could change"),
        ("name,size,n,m\nA,4,5 pcs,2x\n", 10, "'n', 'm' could change"),
        ("name;size\nA;1.200\nB;2.500\n", 2000, "line 2: .*could mean 1.2 or 1200"),
        ('0\n4.0\n""\n2.0\n', 10, "line 3: this item has no size"),
        ("z,10\nname,size\na,60\n", 100, "line 1: this row is above the header"),
        ("name,size\na,40\nb,20\n,60\n", 100, "line 4: .*a total"),
        ("order,name,size\nA,a,10\nA,b,20\nA,Total,30\nB,c,5\n", 100, "line 4: .*a total"),
        ("name,size\nTotal load,60\na,10\nb,20\nc,30\n", 100, "line 2: .*a total"),
        ("id,size\n1,10\n2,20\n3,30\n,60\n", 100, "line 5: .*a total.*fill its empty cells"),
        ("items\n3\n100\n20\n30\n40\n", None, "give the capacity"),
        ("size,unit\n4,kg\n5,g\n", 10, "several units"),
        ("a,4\nb,5\n", 10, "no header row with the columns: size"),
        ("x4\n5\n6\n", 10, "line 1: 'x4' is no size"),
        ("n/a\n5\n6\n", 10, "line 1: 'n/a' is no size"),
        ("1\n10\n4 999999999999\n", None, "counts add up to"),
        ("name;size\nA;1.200\nB;950\nC;1.500\n", 2000, "line 2: .*could mean 1.2 or 1200"),
        ("name\tsize\nA\t1.200\nB\t950\n", 1000, "line 2: .*could mean 1.2 or 1200"),
        ("1.200\n950\n1.500\n", 2000, "line 1: .*could mean 1.2 or 1200"),
        ("size,name\n40,Box\n20,Bag\n60,Total\n", 100, "line 4: .*a total"),
        ("name,size\nBox,40\nBag,20\nSubtotal,60\nTube,5\n", 100, "line 4: .*a total"),
        ("name,size\nA,9\nBox,40\nBag,20\nMay total,60\nTube,5\n", 100, "line 5: .*a total"),
        ("name,size\nTotal size (kg):,61\nBox,40\nBag,20\n", 100, "line 2: .*a total"),
        ("part,span,qty\nrail,600,2\n", 1000, "line 1: .*it has 'part', 'span', 'qty'.*--column"),
        ("name,mass\nBox,40\nBag,20\n,15\n", 100, "line 1: .*it has 'name', 'mass'.*--column"),
        ("order,size\n#1,40\n#2,\n#3,20\n", 100, "line 3: .*empty"),
        ("size,name\n4,a\n#DIV/0!,b\n", 100, "line 3: .*not a number"),
        ("4\n,5\n7\n", 10, "line 2: .*another column"),
        ("size\n4\n,5\n", 10, "line 3: .*another column"),
        ("size,count\n4,1.5\n", 10, "line 2: a count must be a whole number"),
    ],
)
def test_a_bad_file_gets_a_message_that_names_the_cause(text, capacity, words):
    with pytest.raises(InputError, match=rf"^items\.txt.*({words})"):
        read(text, capacity)


@pytest.mark.parametrize("heading", ["units", "Amount"])
def test_counts_are_read_or_asked_for(heading):
    text, twelve = "name,size,{}\nA,40,5\nB,20,7\n", [20] * 7 + [40] * 5
    assert sorted(read(text.format("pieces"), 100, shuffle=0)[0].items) == twelve
    with pytest.raises(InputError, match=f"--column '{heading}=MEANING'.* size, count or ignore"):
        read(text.format(heading), 100)
    [instance] = read(text.format(heading), 100, shuffle=0, column=f"{heading}=count")
    assert sorted(instance.items) == twelve


def test_training_takes_a_files_capacity_and_column():
    Path("s.csv").write_text("mass,size\n" + "10,5\n" * 4)
    quick = {"items": 4, "population": 10, "generations": 1, "samples": 1, "test_samples": 1}
    assert bp.train("s.csv", capacity=10, column="mass", **quick).test_cost == 0
    with pytest.raises(InputError, match="larger than the capacity, 9"):
        bp.train("s.csv", capacity=9, column="mass", **quick)


def test_sorted_items_get_a_warning_unless_shuffled():
    text = "\n".join(map(str, range(40, 0, -1)))
    with pytest.warns(TransferWarning, match="sorted"):
        read(text, 50)
    a, b, c = (read(text, 50, shuffle=seed)[0].items.tolist() for seed in (0, 0, 1))
    assert a == b != c
    assert sorted(a) == list(range(1, 41))
    with pytest.warns(TransferWarning, match="grouped"):
        assert read("3\n10\n4 5\n7 5\n2 5\n")[0].items.tolist() == [4] * 5 + [7] * 5 + [2] * 5


def test_decimal_benchmark_sizes_lose_no_bins(data_dir):
    instances = bp.read_instances(data_dir / "binpacking/binpack5.txt")
    assert bp.compare({"Best Fit": bp.BestFit()}, instances)["bins"].sum() == 400


@pytest.mark.parametrize(
    ("name", "published"), [("or3.txt", [5.74, 5.37]), ("weibull5k.txt", [4.23, 3.98])]
)
def test_the_classic_rules_give_funsearchs_baselines(data_dir, name, published):
    policies = {"First Fit": bp.FirstFit(), "Best Fit": bp.BestFit()}
    table = bp.compare(policies, bp.read_instances(data_dir / "binpacking" / name))
    totals = table.groupby("policy", sort=False)[["bins", "lower_bound"]].sum()
    excess = 100 * (totals["bins"] / totals["lower_bound"] - 1)
    assert excess.tolist() == pytest.approx(published, abs=0.005)


def test_of_two_measures_the_user_chooses():
    text = "Parcel no,Length (cm),Mass (kg),Colour\n1,9,4,red\n2,8,7,blue\n"
    with pytest.raises(InputError, match=r"'Mass \(kg\)' could change the result"):
        read(text, 10)
    assert read(text, 10, column="mass")[0].items.tolist() == [4, 7]
    for column in ("length", "mass=ignore", "*=ignore"):
        assert read(text, 10, column=column)[0].items.tolist() == [9, 8]
    with pytest.raises(InputError, match="'times' could change the result"):
        read("piece;times\n6;3\n3;2\n", 10, column="piece")


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("header", ["Length (cm),Qty (pcs)", "Size [l],Count [n]"])
def test_two_headings_with_units_are_two_columns(header, separator):
    [instance] = read(f"{header}\n4,1\n7,1\n2,1\n".replace(",", separator), 10)
    assert (instance.items.tolist(), instance.capacity) == ([4, 7, 2], 10)


def test_a_comma_inside_a_unit_makes_no_second_column():
    assert read("Weight (kg, net)\n0,4\n0,7\n", 1)[0].items.tolist() == [4, 7]


def test_a_files_distribution_does_not_mind_its_order():
    Path("sorted.txt").write_text("\n".join(map(str, range(40, 0, -1))))
    assert sizes_of("sorted.txt", 50)[0] == bp.Empirical(range(1, 41), 50)


@pytest.mark.parametrize(
    ("text", "sizes"),
    [
        ("order,size,note\n#1001,40,fragile\n#1002,70,\n#1003,20,\n#1004,35,x", [40, 70, 20, 35]),
        ("order size\n#1001 40\n#1002 70\n", [40, 70]),
        ("order,size\n# 1001,40\n# 1002,70\n", [40, 70]),
        ("name,size,Order,Lot\na,40,1,7001\nb,20,2,7001\nc,9,3,7002\n", [40, 20, 9]),
        ("Unnamed: 0.1,Unnamed: 0,size\n0,4,40\n1,9,20\n", [40, 20]),
        ("name,size\na,10\nb,20\nc,5\nd,25\ne,60\n", [10, 20, 5, 25, 60]),
        ("name,size,qty\na,40,2 pcs\nb,20,1x\n", [40, 40, 20]),
        ("2024 orders\nsize\n10 # a\n20\n", [10, 20]),
        ("#,size\n1,40\n2,70\n", [40, 70]),
        ("name,size\nBox,40\nBag,20\nTube,30\n,15\n", [40, 20, 30, 15]),
        ("name,size\nBox,40\nTotal Care Kit,20\n", [40, 20]),
        ("2024 orders\nWeight\nname;weight\nBox;40\n# checked; twice\nBag;20\n", [40, 20]),
    ],
)
def test_no_row_vanishes(text, sizes):
    assert read(text, 100)[0].items.tolist() == sizes


def test_a_heading_may_end_in_a_unit_and_other_columns_follow_their_items():
    [instance] = read("part,length_mm,qty\nrail,600,2\nbrace,300,3\n", 1000, shuffle=1)
    pairs = sorted(zip(instance.columns["part"], instance.items.tolist(), strict=True))
    assert pairs == [("brace", 300)] * 3 + [("rail", 600)] * 2
    assert bp.pack(sorted(instance.items)[::-1], 1000, bp.BestFit()).n_bins == 3


@pytest.mark.parametrize("text", ["name;size\nA;1.250\nB;2.125\n", "1.250\n2.125\n"])
@pytest.mark.parametrize("capacity", [10, 1000])
def test_the_capacity_can_rule_out_thousands(text, capacity):
    assert read(text, capacity)[0].items.tolist() == [1250, 2125]


@pytest.mark.parametrize("capacities", [[10, 20], np.array([10, 20]), (10,)])
@pytest.mark.parametrize(
    "call",
    [
        lambda capacity: bp.pack([1], capacity, bp.BestFit()),
        lambda capacity: bp.Packer(capacity, bp.BestFit()),
        lambda capacity: bp.Instance.from_sizes([1], capacity),
        lambda capacity: bp.Empirical([1], capacity),
        lambda capacity: bp.problem("ubp:10,1,5", capacity=capacity),
        lambda capacity: read("3\n10\n4\n7\n2\n", capacity),
        lambda capacity: read("id,size\na,4\n", capacity),
    ],
)
def test_a_list_of_capacities_is_refused(call, capacities):
    with pytest.raises(InputError, match="capacity"):
        call(capacities)


@pytest.mark.parametrize("text", ["{}\n{}\n{}\n", "name,size\na,{}\nb,{}\nc,{}\n"])
def test_three_decimals_beside_a_whole_number(text):
    [instance] = read(text.format("10.445", "175.789", "120"), 2000)
    assert (instance.items / instance.scale).tolist() == [10.445, 175.789, 120]


def test_the_advice_for_a_long_heading_can_be_pasted():
    heading = "How many of these the customer has ordered this week"
    with pytest.raises(InputError, match=f"--column '{heading}=MEANING'"):
        read(f"size,{heading}\n4,2\n", 10)
