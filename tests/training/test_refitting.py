"""`retrain` on a table, against formulas whose change is known."""

import math
import operator
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from deap import gp

import deap_transfer as dt
from deap_transfer.kernel import arithmetic_set
from deap_transfer.search.problem import Start
from deap_transfer.search.tables.algebra import Algebra
from deap_transfer.search.tables.changes import changes
from deap_transfer.trees.limits import Limits
from tests.training.problems import outcome

PSET = arithmetic_set("model", list("abcd"))
PSET.addPrimitive(math.sin, 1)
X = np.random.default_rng(0).uniform(-2, 2, (400, 4))
A, B, C, D = X.T
NOISE = np.random.default_rng(1).normal(0, 0.1, 400)
OLD = "a * b + c"


def values(tree, table=X, pset=PSET):
    function = gp.compile(tree, pset)
    return np.array([function(*row) for row in table.tolist()], float)


def retrained(y, old=OLD, rows=25, *, table=X, pset=PSET, run=(), **options):
    problem = dt.Problem.from_data(
        pset, table[:rows], y[:rows], test=(table[200:], y[200:]), **options
    )
    return dt.retrain(problem, old and dt.Expressions([old]), **{"budget": 200, **dict(run)})


def test_drifted_constants_are_recovered():
    result = retrained(2.6 * np.sin(1.9 * A) + 0.3 * B, "2 * sin(1.5 * a) + 0.5 * b")
    constants = [node.value for node in result.best if not node.arity and node.value not in [*"ab"]]
    assert constants == pytest.approx([2.6, 1.9, 0.3], abs=1e-9)
    assert "the constant 1.5 is now 1.9" in result.changes


@pytest.mark.parametrize(
    ("old", "y", "told"),
    [
        (OLD, A * B + C + 0.7 * A * D, "a new term 0.7 * a * d"),
        ("a * b + sin(b)", A * 1.3 * B + np.sin(1.3 * B), "b is read 1.3 times higher"),
        (OLD, A * B + C - 4, "an offset of -4"),
        (OLD, A * B, "the term c is gone"),
    ],
)
def test_a_change_is_found_and_named(old, y, told):
    result = retrained(y, old)
    assert values(result.best) == pytest.approx(y, abs=1e-9)
    assert result.changes == (told,)
    assert told in str(result)


@pytest.mark.parametrize(
    ("new", "told"),
    [
        ("a * sin(b + 0.5) + c", ["b is read 0.5 higher"]),
        ("a * sin(b) + 3 * c", ["c is read 3 times higher"]),
        ("a * sin(b + d * d) + c", ["d * d is added to b"]),
        ("a * sin(b) + d / (a - b)", ["c is replaced by d / (a - b)"]),
        (
            "2 * (a * sin(b) + c) + (1 + d)",
            ["the formula is multiplied by 2", "an offset of 1", "a new term d"],
        ),
    ],
)
def test_changes_are_told_from_the_inside_out(new, told):
    old, new = (list(dt.parse(text, PSET)) for text in ("a * sin(b) + c", new))
    assert changes(Algebra(PSET), old, new) == told


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ("b + sin(b)", "b + sin(2 * b)", ["in sin(b), b is read 2 times higher"]),
        ("2.5 * a + 2.5 * b", "3.5 * a + 3.5 * b", ["the constant 2.5 is now 3.5"]),
        ("2.5 * a + 2.5 * b", "2.5 * a + 4.5 * b", ["in 2.5 * b, the constant 2.5 is now 4.5"]),
    ],
)
def test_a_change_to_one_use_of_a_variable_or_a_constant_says_which(old, new, told):
    assert changes(Algebra(PSET), *(list(dt.parse(text, PSET)) for text in (old, new))) == told


@pytest.mark.parametrize("rows", [1, 4, 25])
def test_noise_alone_leaves_the_old_tree(rows):
    result = retrained(A * B + C + 10 * NOISE, rows=rows)
    assert result.kept_old
    assert (result.changes, result.gain.mean) == ((), 0)


def test_many_small_drifts_are_followed_as_well_as_by_least_squares():
    y = A * B + C + X @ [0.05, -0.06, 0.04, 0.07] + 0.1 + NOISE
    design = np.column_stack([X, np.ones(400)])
    fitted = A * B + C + design @ np.linalg.lstsq(design[:60], (y - A * B - C)[:60], rcond=None)[0]
    result = retrained(y, rows=60)
    assert result.test_cost < 1.2 * np.mean((fitted - y)[200:] ** 2) < result.old_test_cost / 2
    assert result.gain.low < result.old_test_cost - result.test_cost < result.gain.high
    assert result.logbook[-1]["best"] == pytest.approx(np.mean((values(result.best) - y)[:60] ** 2))


def test_raw_units_need_no_source_and_no_scaling():
    table = X * [10, 1e-3, 1, 1] + [1000, 0.01, 0, 0]
    y = 5e4 + 300 * table[:, 0] * table[:, 1]
    assert values(retrained(y, None, 100, table=table).best, table) == pytest.approx(y, rel=1e-9)


def test_a_moved_boundary_between_two_classes_is_followed():
    result = retrained(A * B + C + 1.5 * D > 0, "a * b + c + 0.5", 100)
    assert result.test_cost < 0.05 < 0.2 < result.old_test_cost


def test_the_absolute_error_ignores_outliers():
    y = A * B + 2 * C + 50 * (np.arange(400) % 10 == 0)
    assert values(retrained(y, rows=60, metric="mae").best) == pytest.approx(A * B + 2 * C, abs=0.1)


def test_weights_count_as_repeated_rows_do():
    weights, tree = np.arange(400) % 3, [dt.parse(OLD, PSET)]
    for options in ({}, {"scale": True}, {"metric": "mae"}):
        weighted = dt.Problem.from_data(PSET, X, D, weights=weights, **options)
        repeated = dt.Problem.from_data(PSET, X.repeat(weights, 0), D.repeat(weights), **options)
        assert weighted.costs(tree, None, 1) == pytest.approx(repeated.costs(tree, None, 1))


def test_a_pole_between_the_rows_costs_more_than_a_line():
    table = np.column_stack([np.r_[-2:-1:9j, 1:2:9j], np.ones((18, 3))])
    problem = dt.Problem.from_data(PSET, table, 1 / table[:, 0] + 3 * NOISE[:18])
    searched = problem.starting_from(Start(problem, [], 0, Limits()))
    trees = [dt.parse(text, PSET) for text in ("b / a", "0.42 * a")]
    assert problem.costs(trees, None, 1).argmin() == 0
    assert searched.costs(trees, None, 1).argmin() == 1


def test_validation_rows_measure_the_gain_and_can_refuse_a_change():
    y = A * B + C + D
    assert retrained(y, validation=(X[50:60], (y - D)[50:60])).kept_old
    gain = retrained(y, validation=(X[50:60], y[50:60])).gain
    assert gain.mean == pytest.approx(np.mean(D[50:60] ** 2))
    assert retrained(y, validation=0.2).test_cost < 1e-18


@pytest.mark.parametrize("limits", [{"max_size": 9}, {"max_height": 3}, {"max_size": 3}])
def test_given_limits_hold(limits):
    best = retrained(A * B + C + X @ [1, 2, 3, 4] + NOISE, run=limits).best
    assert len(best) <= limits.get("max_size", 99)
    assert best.height <= limits.get("max_height", 99)


def test_a_typed_set_keeps_its_types():
    pset = gp.PrimitiveSetTyped("MAIN", [float] * 4, float)
    for function in (operator.add, operator.mul):
        pset.addPrimitive(function, [float, float], float)
    pset.addPrimitive(operator.lt, [float, float], bool)
    pset.addPrimitive(lambda test, a, b: a if test else b, [bool, float, float], float, "choose")
    y = np.where(A < B, 3 * C, D)
    best = retrained(y, "choose(lt(ARG0, ARG1), ARG2, ARG3)", pset=pset).best
    assert values(dt.parse(str(best), pset), pset=pset) == pytest.approx(y)


def test_a_primitive_that_is_undefined_between_the_rows_does_no_harm():
    pset = arithmetic_set("model", list("abcd"))
    pset.addPrimitive(math.sqrt, 1)
    table = np.column_stack([A, A * A - 1e-3 * np.abs(B), C, D])
    y = 2 * np.sqrt(A * A - table[:, 1]) + 1
    assert retrained(y, "sqrt(a * a - b)", table=table, pset=pset).test_cost < 1e-18


def test_a_truth_table_is_learned_whole():
    pset = gp.PrimitiveSet("MAIN", 2)
    for function, arity in [(operator.and_, 2), (operator.or_, 2), (operator.not_, 1)]:
        pset.addPrimitive(function, arity)
    table = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    problem = dt.Problem.from_data(pset, table, [0, 1, 1, 0])
    best = dt.retrain(problem, dt.Expressions(["or_(ARG0, ARG1)"]), budget=2_000).best
    assert values(best, table, pset).tolist() == [0, 1, 1, 0]


def test_an_interrupted_run_ends_as_an_unbroken_one(tmp_path):
    def interrupt(row):
        if row["gen"] == 2:
            raise KeyboardInterrupt

    run, file = partial(retrained, np.sin(A * C) + B + NOISE), {"checkpoint": tmp_path / "a.json"}
    with pytest.raises(KeyboardInterrupt):
        run(run=file | {"on_generation": interrupt})
    assert outcome(run(run=file)) == outcome(run())


@pytest.mark.parametrize("max_size", [5, 7, 11, None])
def test_the_gain_is_that_of_the_tree_that_the_limits_leave(max_size):
    result = retrained(A + B + C + D + NOISE, "a + 8", 150, run={"max_size": max_size})
    assert result.gain.mean == pytest.approx(result.old_test_cost - result.test_cost, rel=0.1)
    cut = retrained(A + B + C + D + NOISE, "a + 0.01", 150, run={"max_size": max_size})
    assert cut.gain.mean == pytest.approx(cut.old_test_cost - cut.test_cost, abs=0.7)


def test_of_many_old_formulas_the_best_is_the_old_tree():
    formulas = dt.Expressions([*(f"a + {n}" for n in range(19)), OLD])
    problem = dt.Problem.from_data(PSET, X[:25], (A * B + C)[:25])
    result = dt.retrain(
        replace(problem, test_costs=lambda trees: np.full(len(trees), 7.0)), formulas, budget=100
    )
    assert (result.kept_old, result.test_cost) == (True, 7)
