import math
import operator
import pickle
import random
import re
from collections import Counter

import pytest
from deap import gp

import deap_transfer as dt
from tests.core.making import (
    Minimised,
    archive_of,
    arithmetic,
    handed_over,
    random_archive,
    seeded_population,
    texts,
    typed,
    whole_ppt,
)

TREES = ("add(x, mul(y, 0.5))", "add(y, mul(x, 0.25))", "neg(x)", "add(x, y)", "x")


def test_probabilities_equal_hand_counts(pset):
    ppt = whole_ppt(archive_of(pset, *TREES))
    assert {path: ppt.probabilities(path) for path in ppt.positions()} == {
        (): {"add": 3 / 5, "neg": 1 / 5, "x": 1 / 5},
        (0,): {"x": 3 / 4, "y": 1 / 4},
        (1,): {"mul": 2 / 3, "y": 1 / 3},
        (1, 0): {"x": 1 / 2, "y": 1 / 2},
        (1, 1): {"erc": 1.0},
    }
    assert ppt.probabilities((0, 0)) == ppt.probabilities((-1,)) == {}
    assert ppt.probabilities((0,), parent="add") == {"x": 2 / 3, "y": 1 / 3}


def test_probability_of_a_tree(pset):
    ppt = whole_ppt(archive_of(pset, *TREES))
    tree = dt.parse("add(y, mul(y, 0.9))", pset)
    assert ppt.probability(tree) == pytest.approx(3 / 5 * 1 / 4 * 2 / 3 * 1 / 2)
    assert ppt.probability(tree, log=True) == pytest.approx(math.log(1 / 20))
    assert ppt.probability(dt.parse("sub(x, y)", pset)) == 0


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"smoothing": 0.2},
        {"condition_on_parent": True},
        {"smoothing": 1, "condition_on_parent": True},
    ],
)
@pytest.mark.parametrize("is_typed", [False, True])
def test_samples_follow_the_probabilities(options, is_typed):
    pset = typed() if is_typed else arithmetic("add mul neg")
    trees = ("choose(lt(x, y), x, 0.5)", "add(y, x)", "add(x, y)", "y") if is_typed else TREES
    ppt = whole_ppt(archive_of(pset, *trees), **options)
    draws = 4_000
    shapes = Counter(re.sub(r"-?\d\.[-e\d]+", "0.5", t) for t in handed_over(ppt, pset, draws))
    for text, count in shapes.most_common(15):
        chance = ppt.probability(dt.parse(text, pset))
        assert count == pytest.approx(draws * chance, abs=4 * math.sqrt(draws * chance))


def test_each_position_is_conditioned_on_the_required_type():
    pset = typed()
    ppt = whole_ppt(archive_of(pset, "choose(True, x, y)", "choose(lt(x, y), y, y)", "add(x, y)"))
    assert ppt.probabilities((0,), type_=bool) == {"True": 0.5, "lt": 0.5}
    assert ppt.probabilities((0,), type_=float) == {"x": 1.0}
    assert ppt.probabilities((0,)) == {"True": 1 / 3, "lt": 1 / 3, "x": 1 / 3}


@pytest.mark.parametrize(("size", "expected"), [(5, 1), (59, 5), (1500, 100)])
def test_the_default_sample_is_a_tenth_up_to_100(pset, size, expected):
    assert len(dt.PPT(random_archive(pset, size, 1)).sample) == expected


def test_tournaments_are_seeded_favour_the_best_and_choose_no_tree_twice(pset):
    archive = archive_of(pset, *(f"{i}.5" for i in range(200)))
    state = random.getstate()
    ranks = [[r.fitness[0] for r in dt.PPT(archive, seed=seed).sample] for seed in (1, 1, 2)]
    assert random.getstate() == state
    assert ranks[0] == ranks[1] != ranks[2]
    assert len(set(ranks[0])) == 20
    assert 9.5 < sum(ranks[0]) / 20 < 30  # the 20 best would give 9.5, and chance 99.5


def test_without_tournaments_it_learns_from_the_better_half(pset):
    archive = archive_of(pset, "x", "y", "neg(x)", "neg(y)", fitness=[4, 1, 2, 3])
    assert texts(dt.PPT(archive, tournament_size=None).sample) == ["y", "neg(x)"]


def test_several_archives_share_the_sample(pset):
    archives = [archive_of(pset, *"xxxx"), archive_of(pset, *"yyyy", fitness=[90, 91, 92, 93])]
    assert dt.PPT(archives, sample_size=5).probabilities() == {"x": 0.6, "y": 0.4}


def test_only_positions_that_occur_are_stored(pset):
    tall = "add(x, " * 60 + "y" + ")" * 60
    ppt = whole_ppt(archive_of(pset, tall))
    assert len(ppt.positions()) == 121
    assert handed_over(ppt, pset, 1, max_height=60) == [tall]
    assert {tree.height for tree in seeded_population(ppt, pset, max_height=3)} == {3}


def test_ephemerals_are_drawn_anew_unless_constants_are_kept(pset):
    archive = archive_of(pset, "neg(5.0)", "neg(7.0)")
    assert len(set(handed_over(whole_ppt(archive), pset, 50))) == 50
    kept = handed_over(whole_ppt(archive, keep_constants=True), pset)
    assert set(kept) == {"neg(5.0)", "neg(7.0)"}


def test_smoothing_gives_every_symbol_a_share():
    pset = arithmetic("add neg", ephemeral=None)
    ppt = whole_ppt(archive_of(pset, "x", "x"), smoothing=0.5)
    assert ppt.probabilities() == {"x": 2.5 / 4, "y": 0.5 / 4, "add": 0.5 / 4, "neg": 0.5 / 4}
    assert "z" in handed_over(ppt, arithmetic("add neg", "x y z"))


def test_conditioning_on_the_parent_keeps_pairs_together(pset):
    archive = archive_of(pset, "add(x, x)", "mul(y, y)")
    assert len(set(handed_over(whole_ppt(archive), pset))) == 8
    assert len(set(handed_over(whole_ppt(archive, condition_on_parent=True), pset))) == 2


def test_a_lost_symbol_is_renormalised_away(pset):
    ppt = whole_ppt(archive_of(pset, "x", "x", "x", "y", "sub(x, y)", "sub(x, y)"))
    with pytest.warns(dt.TransferWarning, match="no match for sub,"):
        counts = Counter(texts(seeded_population(ppt, arithmetic("add"), 2_000)))
    assert counts.keys() == {"x", "y"}
    assert counts["x"] == pytest.approx(1_500, abs=80)


def test_a_stand_in_keeps_what_was_learned_below_a_lost_root(pset):
    ppt = whole_ppt(archive_of(pset, "sub(neg(x), y)"))
    assert set(handed_over(ppt, arithmetic("add neg"))) == {"add(neg(x), y)"}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("max(add(x, y), add(x, y))", "add(x, y)"),
        ("add(mul(x, 1.0), sub(0.5, 0.5))", "x"),
        ("neg(neg(div(y, 1)))", "y"),
        ("mul(x, add(0.5, 0.25))", "mul(x, 0.75)"),
        ("sub(x, x)", "sub(x, x)"),  # NaN for an infinite x
        ("mul(x, 0.0)", "mul(x, 0.0)"),
        ("div(x, x)", "div(x, x)"),
        ("max(x, 0.5)", "max(x, 0.5)"),
        ("div(x, 0.0)", "1.0"),  # this division is protected
    ],
)
def test_simplification_holds_for_the_functions_at_hand(pset, before, after):
    archive = archive_of(pset, before)
    assert texts(dt.PPT(archive, simplify=True).sample) == [after]
    loaded = dt.PPT(dt.Archive.from_data(archive.to_data()), simplify=True, keep_constants=True)
    assert handed_over(loaded, pset, 1) == [after]
    with pytest.raises(dt.InputError, match="simplify=pset"):
        loaded.probabilities()


def test_simplification_trusts_no_name():
    pset = gp.PrimitiveSet("MAIN", 1)
    pset.addPrimitive(operator.add, 2, name="max")
    pset.addPrimitive(operator.eq, 2)
    pset.addPrimitive(operator.and_, 2)
    trees = ["max(ARG0, ARG0)", "eq(ARG0, 0.37)", "and_(ARG0, ARG0)"]
    ppt = dt.PPT(archive_of(pset, *trees), 3, None, simplify=pset)
    assert texts(ppt.sample) == [*trees[:2], "ARG0"]


def test_typed_simplification():
    pset = typed()
    archive = archive_of(pset, "choose(lt(x, x), x, y)", "choose(lt(x, y), y, y)")
    assert texts(dt.PPT(archive, 2, None, simplify=True).sample) == ["y", "y"]


def test_a_saved_or_pickled_ppt_draws_the_same_trees(pset, tmp_path):
    ppt = dt.PPT(random_archive(pset), 9, smoothing=0.1, keep_constants=True, simplify=True)
    ppt.save(tmp_path / "ppt.json.gz")
    draws = []
    for each in (ppt, dt.PPT.load(tmp_path / "ppt.json.gz"), pickle.loads(pickle.dumps(ppt))):
        random.seed(1)
        draws.append(handed_over(each, pset))
    assert draws[0] == draws[1] == draws[2]


def test_its_mutation_draws_from_the_position_of_the_node(pset):
    mutate = whole_ppt(archive_of(pset, "add(x, neg(y))")).mutation(pset, max_height=2)
    mutants = {str(mutate(Minimised(dt.parse("mul(y, x)", pset)))[0]) for _ in range(50)}
    assert mutants == {"add(x, neg(y))", "mul(x, x)", "mul(y, neg(y))"}


@pytest.mark.parametrize(
    "options",
    [{"sample_size": 0}, {"tournament_size": 2.5}, {"smoothing": math.nan}, {"seed": "a"}],
)
def test_a_bad_option_is_named(pset, options):
    with pytest.raises(dt.InputError, match=next(iter(options))):
        dt.PPT(archive_of(pset, "x"), **options)
