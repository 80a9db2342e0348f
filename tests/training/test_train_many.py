"""One tree for many problems, and a champion for each."""

import numpy as np
import pytest
from deap import gp

import deap_transfer as dt
from deap_transfer.kernel import arithmetic_set
from tests.training.problems import PSET


def aiming_at(goal, unit=1.0, calls=None):
    def evaluate(tree):
        return (unit * (gp.compile(tree, PSET)(2.0) - goal) ** 2,)

    def counted(tree):
        calls.append(tree)
        return evaluate(tree)

    return dt.Problem.from_evaluator(PSET, evaluate if calls is None else counted, test=evaluate)


def test_champions_specialise_and_the_shared_tree_lies_between_whatever_the_units():
    calls = []
    problems = {"low": aiming_at(4, 1e6, calls), "high": aiming_at(8, 1, calls)}
    result = dt.train_many(problems, budget=600)
    values = {name: gp.compile(tree, PSET)(2.0) for name, tree in result.champions.items()}
    assert values == pytest.approx({"low": 4, "high": 8}, abs=0.05)
    assert 4.2 < gp.compile(result.best, PSET)(2.0) < 7.8
    assert all(shared > own for shared, own in result.test_costs.values())
    assert {entry.origin for entry in result.library.entries} == {"low", "high", "all problems"}
    assert result.evaluations == len(calls)


def test_one_seed_gives_one_library_and_the_source_is_left_alone():
    source = dt.Library([dt.Archive.from_population([dt.parse("mul(x, 2.5)", PSET)], PSET)])
    one, other = (dt.train_many([aiming_at(5)], source, budget=500, seed=3) for _ in range(2))
    assert one.library.entries == other.library.entries
    assert np.array_equal(one.test_costs["problem 1"], [0, 0])
    assert len(source.entries) == 1


def test_problems_must_share_their_symbols():
    other = dt.Problem.from_evaluator(arithmetic_set("curve", ["y"]), lambda tree: (0,))
    with pytest.raises(dt.InputError, match="only one of 'problem 1' and 'problem 2' has"):
        dt.train_many([aiming_at(1), other])
