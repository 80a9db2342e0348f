import math
import re
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import deap_transfer as dt
from deap_transfer import InputError
from deap_transfer import binpacking as bp
from deap_transfer.binpacking.matrix import active_cells

CLASSIC = [bp.FirstFit(), bp.BestFit(), bp.SumOfSquares()]
TERMINALS = bp.primitive_set(extended=True).arguments

expressions = st.recursive(
    st.sampled_from([*TERMINALS, "0.0", "0.25", "1e308"]),
    lambda inner: st.builds(
        "{}({}, {})".format,
        st.sampled_from(["add", "sub", "mul", "div", "min", "max"]),
        inner,
        inner,
    ),
    max_leaves=10,
)


@st.composite
def jobs(draw, kind):
    """Items, a capacity and a policy. The capacities straddle the words of the bit sets."""
    capacities = [*range(1, 25), 63, 64, 65, 128, 200]
    capacity = draw(st.sampled_from(capacities + ([] if kind == "matrix" else [4096, 20_000])))
    smallest = draw(st.integers(1, max(1, capacity // 3)))
    distribution = bp.UBP(capacity, smallest, draw(st.integers(smallest, capacity)))
    rng = np.random.default_rng(draw(st.integers(0, 1_000)))
    items = distribution.sample(draw(st.sampled_from([0, 1, 20, 80])), rng)
    if kind == "classic":
        return items, capacity, draw(st.sampled_from(CLASSIC))
    if kind == "tree":
        return items, capacity, bp.TreePolicy(draw(expressions))
    shape = capacity + 1, distribution.largest + 1
    policy = bp.PolicyMatrix(
        distribution,
        rng.integers(draw(st.sampled_from([2, 5, 2**31])), size=shape),
        ties=draw(st.sampled_from(["oldest", "tightest"])),
        acceptance=draw(st.sampled_from([1, 0.5])),
        crowd=draw(st.sampled_from([None, 0, 2])),
    )
    return items, capacity, policy


def assert_all_agree(items, capacity, policy, max_open=None, count_known=False):
    options = {"max_open": max_open, "count_known": count_known, "seed": 3}
    packing = bp.pack(items, capacity, policy, **options)
    n_items = len(items) if count_known else None
    packer = bp.Packer(capacity, policy, max_open=max_open, n_items=n_items, seed=3)
    assignment = packing.assignment.tolist()
    spaces, most_open = {}, 0
    for item, number in zip(items, assignment, strict=True):
        assert number in spaces or number == packer.n_bins
        assert packer.add(item) == number
        others = [n for n in spaces if n != number and n not in packer.just_closed]
        assert len(others) < (max_open or math.inf)
        most_open = max(most_open, 1 + sum(spaces[n] >= min(items) for n in others))
        spaces[number] = spaces.get(number, capacity) - item
        spaces = {n: space for n, space in spaces.items() if n not in packer.just_closed}
        assert packer.open_bins == spaces
    assert packing.most_open == most_open
    assert bp.pack_plainly(items, capacity, policy, **options).assignment.tolist() == assignment
    assert packer.packing.fullness == packing.fullness
    assert len(assignment) == len(items)
    assert list(dict.fromkeys(assignment)) == list(range(packing.n_bins))
    loads = [sum(items[packing.assignment == number]) for number in range(packing.n_bins)]
    assert packing.loads.tolist() == loads
    assert max(loads, default=0) <= capacity


@pytest.mark.parametrize("kind", ["classic", "matrix", "tree"])
@settings(max_examples=120)
@given(data=st.data())
def test_the_three_packers_agree_and_no_bin_overflows(kind, data):
    max_open = data.draw(st.sampled_from([None, None, 1, 2, 3, 10]))
    assert_all_agree(*data.draw(jobs(kind)), max_open, data.draw(st.booleans()))


@pytest.mark.parametrize("terminal", ["SEEN", "N_SIZES", "TO_COME", "N_FREE"])
def test_the_terminals_of_the_stream_decide_and_agree(terminal):
    items = bp.UBP(30, 4, 20).sample(60)
    # Best Fit on one side of 7.5, and Worst Fit on the other.
    best_fit = bp.pack(items, 30, bp.BestFit(), max_open=9).assignment
    for sign in (f"sub({terminal}, 7.5)", f"sub(7.5, {terminal})"):
        policy = bp.TreePolicy(f"mul(LEFT, {sign})")
        assert_all_agree(items, 30, policy, max_open=9, count_known=True)
    assert (bp.pack(items, 30, policy, max_open=9, count_known=True).assignment != best_fit).any()


def test_the_lead_counts_the_bins_that_best_fit_would_have_used():
    # It opens a bin for each item until it is two behind, and is Best Fit while that lasts.
    policy = bp.TreePolicy("mul(LEFT, sub(-1.5, LEAD))")
    assert bp.pack([2] * 7, 10, policy).assignment.tolist() == [0, 1, 2, 0, 0, 0, 3]


def test_the_fullest_bin_closes_to_make_room():
    packing = bp.pack([6, 7, 7, 5, 3, 3], 10, bp.BestFit(), max_open=3)
    assert (packing.assignment.tolist(), packing.most_open) == ([0, 1, 2, 3, 2, 0], 3)
    assert bp.pack([6, 7, 3, 1], 10, bp.FirstFit(), max_open=1).assignment.tolist() == [0, 1, 1, 2]


@given(seed=st.integers(0, 10_000), max_open=st.sampled_from([None, 4]), rule=st.integers(0, 1))
def test_a_bin_that_is_closed_by_hand_gets_nothing_more(seed, max_open, rule):
    rng, spaces = np.random.default_rng(seed), {}
    packer = bp.Packer(10, CLASSIC[rule], max_open=max_open)
    for item in [*rng.choice([2, 6, 7], 30), *rng.choice([0.5, 1.25, 6], 30)]:
        fitting = [number for number, space in spaces.items() if space >= item]
        expected = min(fitting, key=spaces.get if rule else None, default=packer.n_bins)
        assert packer.add(item) == expected
        spaces[expected] = spaces.get(expected, 10) - item
        for number in packer.just_closed:
            del spaces[number]
        if spaces and rng.random() < 0.2:
            packer.close(number := rng.choice(list(spaces)))
            del spaces[number]
            with pytest.raises(InputError, match=f"bin {number} is not open"):
                packer.close(number)
        assert packer.open_bins == spaces


def test_a_bin_that_is_closed_by_hand_no_longer_counts_as_open():
    packer = bp.Packer(10, bp.BestFit())
    for item in (2, 2, 2):
        packer.close(packer.add(item))
    assert (packer.packing.n_bins, packer.packing.most_open) == (3, 1)


@pytest.mark.parametrize(
    "policy", [*CLASSIC, bp.TreePolicy("add(WASTE, div(N_LEFT, N_SIZES))"), bp.Pretrained()]
)
def test_a_packer_takes_decimal_sizes_as_they_get_finer(policy):
    rng = np.random.default_rng(0)
    sizes = np.concatenate([rng.uniform(1, 20, 40).round(places) for places in range(4)])
    packer, instance = bp.Packer(31.5, policy, max_open=6), bp.Instance.from_sizes(sizes, 31.5)
    plain = bp.pack_plainly(instance.items, instance.capacity, policy, max_open=6)
    assert [packer.add(size) for size in sizes] == plain.assignment.tolist()
    assert (packer.scale, packer.packing.fullness) == (1000, plain.fullness)
    with pytest.raises(InputError, match=r"item 161 .* too many decimals"):
        packer.add(Decimal("0.3333333"))


@pytest.mark.parametrize(
    ("sizes", "capacity", "expected"),
    [
        ([0.1 + 0.2, 0.7, 31.5 - 31.2], 1, [0, 0, 1]),
        ([0.1 + 0.2], 0.3, [0]),
        ([np.float32(0.1), np.float64(0.2)], 0.1 + 0.2, [0, 0]),
        ([1, 1, 1], 2.5, [0, 0, 1]),
        ([0.50000001, 0.5, 1e-12], 1, [0, 1, 0]),  # Rounding to the nearest would overfill a bin.
        ([2 / 3, 1 / 7, 0.2], 1, [0, 0, 1]),
    ],
)
def test_any_float_is_packed_and_no_bin_overflows(sizes, capacity, expected):
    packer = bp.Packer(capacity, bp.BestFit())
    assert [packer.add(size) for size in sizes] == expected
    for pack in (bp.pack, bp.pack_plainly):
        packing = pack(iter(sizes), capacity, bp.BestFit())
        assert packing.assignment.tolist() == expected
        assert packing.items / packing.scale == pytest.approx(sizes, abs=1e-6)


def test_decimal_sizes_are_exact_and_suit_a_matrix_in_scaled_units(optimal):
    packer = bp.Packer(0.3, bp.BestFit())
    assert ([packer.add(0.1), packer.add(Decimal("0.2"))], packer.just_closed) == ([0, 0], (0,))
    packer = bp.Packer(0.6, optimal)
    assert [packer.add(size) for size in (0.2, 0.3, 0.3)] == [0, 1, 1]
    with pytest.raises(InputError, match="too many decimals"):
        packer.add(0.25)


def test_a_matrix_packs_a_list_in_coarser_units_as_it_packs_item_by_item(optimal):
    for sizes, capacity in (([0.2, 0.3, 0.3], 0.6), ([2, 3, 3], 6)):
        assert bp.pack(sizes, capacity, optimal).assignment.tolist() == [0, 1, 1]
    tenths = bp.PolicyMatrix(bp.UBP(60, 20, 40), active_cells(bp.UBP(60, 20, 40)).astype(int))
    packer, packing = bp.Packer(6, tenths), bp.pack([4, 3, 2], 6, tenths)
    assert [packer.add(size) for size in (4, 3, 2)] == packing.assignment.tolist()
    for refused in (lambda: bp.pack([1, 3], 6, tenths), lambda: bp.Packer(6, tenths).add(1)):
        with pytest.raises(InputError, match=r"item 1 \(1\) .* 2 to 4$"):
            refused()
    with pytest.raises(InputError, match="capacity 60"):
        dt.Imitation(tenths, bp.problem(bp.UBP(6, 2, 4)))


@pytest.mark.parametrize("capacity", [10.0, np.float32(10), Decimal("10.0")])
def test_a_whole_capacity_may_be_of_any_kind_of_number(capacity):
    assert bp.pack([6, 5, 4], capacity, bp.BestFit()).assignment.tolist() == [0, 1, 0]


def test_a_capacity_just_below_a_whole_number_is_not_cut_to_the_one_below():
    with pytest.raises(InputError, match="fewer digits"):
        bp.pack([6, 3], Decimal("9.99999999999999999999"), bp.BestFit())


def test_bare_sizes_are_refused_for_a_comparison():
    with pytest.raises(InputError, match=r"Instance\(sizes, capacity\)"):
        bp.compare({"best": bp.BestFit()}, [6, 5, 4])


def test_a_tree_with_more_candidates_than_one_batch():
    rng = np.random.default_rng(0)
    items = np.concatenate([rng.permutation(np.arange(1_001, 1_301)), rng.integers(1, 600, 30)])
    assert_all_agree(items, 2_000, bp.TreePolicy("sub(mul(NEW, 9.0), mul(LEFT, sub(0.6, LEFT)))"))


def test_large_groups_give_up_their_oldest_bin_first():
    rng = np.random.default_rng(0)
    items = np.concatenate([rng.integers(6, 9, 200), rng.integers(1, 3, 400)])
    assert_all_agree(items, 10, bp.BestFit())


@pytest.mark.parametrize(
    ("policy", "items", "expected"),
    [
        (bp.FirstFit(), [5, 7, 3, 3, 2], [0, 1, 0, 1, 0]),
        (bp.BestFit(), [5, 7, 3, 3, 2], [0, 1, 1, 0, 0]),
        # A second bin with space 1 adds 3 - 1 to the sum. An empty bin adds 1.
        (bp.SumOfSquares(), [9, 6, 3], [0, 1, 2]),
        (bp.TreePolicy("LEFT"), [5, 7, 3, 3, 2], [0, 1, 1, 0, 0]),
        (bp.TreePolicy("add(NEW, sub(1.0, LEFT))"), [5, 7, 2, 1], [0, 1, 0, 0]),
    ],
)
def test_worked_cases(policy, items, expected):
    assert bp.pack(items, 10, policy).assignment.tolist() == expected


def test_the_figures_of_a_packing():
    packing = bp.pack([6, 6, 6], 10, bp.BestFit())
    assert (packing.n_bins, packing.lower_bound, packing.excess) == (3, 2, 0.5)
    assert packing.fullness == 0.6
    assert repr(packing) == "Packing(3 items in 3 bins of 10, 60.00% full)"


@pytest.mark.parametrize(
    ("distribution", "best_fit"),
    [(bp.UBP(20, 5, 10), 91.55), (bp.UBP(75, 10, 50), 96.08), (bp.UBP(150, 20, 100), 95.81)],
)
def test_best_fit_agrees_with_table_3(distribution, best_fit):
    table = bp.compare({"Best Fit": bp.BestFit()}, distribution, streams=20)
    assert 100 * table["fullness"].mean() == pytest.approx(best_fit, abs=0.03)


@pytest.mark.parametrize("policy", [*CLASSIC, bp.TreePolicy("add(LEFT, N_LEFT)")])
def test_a_capacity_of_one_and_a_half_million(policy):
    assert_all_agree(bp.UBP(1_500_000, 1, 1_500_000).sample(60), 1_500_000, policy)


@pytest.mark.parametrize(
    ("item", "words"),
    [
        (11, "(11) is larger than the capacity, 10"),
        (10**30, "is larger than the capacity"),
        (math.inf, "(inf) is larger than the capacity"),
        (0, "(0) is zero"),
        (-2, "(-2) is negative"),
        (math.nan, "(nan) is not a number"),
        ("4", "('4') is not a number"),
        (None, "(None) is not a number"),
        (True, "(True) is not a number"),
        ([1], "([1]) is not a number"),
    ],
)
def test_a_bad_item_is_named(item, words):
    pattern = f"^item 2 .*{re.escape(words)}"
    with pytest.raises(InputError, match=pattern):
        bp.pack([3, item, 4], 10, bp.BestFit())
    packer = bp.Packer(10, bp.BestFit())
    packer.add(3)
    with pytest.raises(InputError, match=pattern):
        packer.add(item)
    assert packer.add(7) == 0
    assert packer.packing.items.tolist() == [3, 7]


def test_any_sequence_of_whole_numbers_will_do():
    for items in ([6.0, 7, 3], iter([6, 7, 3]), np.uint8([6, 7, 3]), [Decimal(6), np.int8(7), 3]):
        assert bp.pack(items, 10.0, bp.BestFit()).assignment.tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: bp.pack([1], 0, bp.BestFit()), "capacity must be a whole number"),
        (lambda: bp.pack([1], 10**7 + 1, bp.BestFit()), "at most 10,000,000"),
        (lambda: bp.pack([2.5, 5.5], 5, bp.BestFit()), r"item 2 \(5.5\) is larger than .* 5$"),
        (lambda: bp.pack([1], 5, bp.BestFit(), max_open=0), "max_open must be a whole number"),
        (lambda: bp.pack([1], 5, bp.BestFit), "such as BestFit"),
        (lambda: bp.pack(np.array(3), 5, bp.BestFit()), "a sequence of sizes"),
        (lambda: bp.TreePolicy("add(LEFT, CFH)"), "CFH"),
        (lambda: bp.UBP(10, 6, 5), "largest size"),
        (lambda: bp.UBP(10, 1, 5).sample(5, seed=-1), "seed"),
        (lambda: bp.Weibull(100, 0, 3), "scale"),
        (lambda: bp.Empirical([], 10), "at least one item"),
        (lambda: bp.fullness_limit("normal:3"), "not a distribution"),
        (lambda: bp.fullness_limit("ubp:100000,1,500"), "limit is 300,000"),
    ],
)
def test_mistakes(call, words):
    with pytest.raises(InputError, match=words):
        call()


def test_distributions_draw_what_they_say():
    assert set(bp.UBP(20, 5, 7).sample(200)) == {5, 6, 7}
    own = bp.Empirical([2, 2, 2, 5], 10)
    assert own.probabilities.tolist() == [0.75, 0, 0, 0.25]
    assert set(own.sample(100)) == {2, 5}
    direct = np.clip(np.round(45 * np.random.default_rng(0).weibull(3, 400_000)), 1, 100)
    shares = np.bincount(direct.astype(int), minlength=101)[1:] / len(direct)
    assert bp.Weibull().probabilities == pytest.approx(shares, abs=0.001)


@pytest.mark.parametrize(
    ("distribution", "limit"),
    [
        ("ubp:6,2,3", 1),
        ("ubp:10,6,8", 0.7),  # One item a bin.
        ("ubp:10,4,4", 0.8),
        (bp.Empirical([3, 7, 7], 10), 0.85),  # Two bins for every three items.
    ],
)
def test_the_limit_on_fullness(distribution, limit):
    assert bp.fullness_limit(distribution) == pytest.approx(limit)
