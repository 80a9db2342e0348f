"""What training needs to know about a problem."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
from deap import gp

from deap_transfer.errors import InputError

Trees = Sequence[gp.PrimitiveTree]
Evaluate = Callable[[gp.PrimitiveTree], Sequence[float]]


@dataclass(frozen=True)
class Problem:
    """A GP problem whose trees are scored on samples. Lower costs are better.

    Attributes
    ----------
    pset
        The primitive set.
    costs
        ``costs(trees, rng, count)`` draws `count` samples with the NumPy generator `rng` and
        returns every tree's cost on each, as an array ``[tree, sample]``.
    test_costs
        ``test_costs(trees)`` returns each tree's mean cost on a fixed test set that `costs` never
        draws. It is only reported: nothing is chosen by it.
    noisy
        False if a tree costs the same on every sample. It is then given only one.
    behaviour
        ``behaviour(trees)`` cheaply describes what each tree does, as a row of numbers: its choices
        in some fixed situations, say. `retrain` never scores two trees with equal rows.
    behaviour_cost
        The evaluations that it took to find those situations. They count against a budget.
    negated
        Whether the costs are a fitness negated. None if `from_evaluator` was not told.
    """

    pset: gp.PrimitiveSetTyped
    costs: Callable[[Trees, np.random.Generator, int], np.ndarray]
    test_costs: Callable[[Trees], np.ndarray] | None = None
    noisy: bool = field(default=True, kw_only=True)
    behaviour: Callable[[Trees], np.ndarray] | None = field(default=None, kw_only=True)
    behaviour_cost: int = field(default=0, kw_only=True)
    negated: bool | None = field(default=False, kw_only=True)

    @classmethod
    def from_evaluator(
        cls,
        pset: gp.PrimitiveSetTyped,
        evaluate: Evaluate,
        *,
        maximise: bool | None = None,
        noisy: bool = False,
        test: Evaluate | None = None,
    ) -> Problem:
        """Make a problem of a DEAP evaluator with one objective, such as ``toolbox.evaluate``.

        The fitness is minimised. With `maximise`, costs are the fitness negated. With `noisy`, each
        call is one sample. `test` is an evaluator on held-out data.
        """

        def cost(evaluator: Evaluate, tree: gp.PrimitiveTree) -> float:
            values = np.ravel(evaluator(tree))
            if len(values) != 1:
                raise InputError(f"the evaluator must return one objective, not {len(values)}")
            return -float(values[0]) if maximise else float(values[0])

        def costs(trees: Trees, rng: np.random.Generator, count: int) -> np.ndarray:
            rows = [[cost(evaluate, tree) for _ in range(count if noisy else 1)] for tree in trees]
            return np.broadcast_to(rows, (len(trees), count))

        def test_costs(trees: Trees) -> np.ndarray:
            return np.array([cost(test or evaluate, tree) for tree in trees])

        return cls(pset, costs, test_costs if test else None, noisy=noisy, negated=maximise)


def require_problem(problem: object) -> None:
    if not isinstance(problem, Problem):
        raise InputError(
            f"expected a Problem, not a {type(problem).__name__}; "
            "Problem.from_evaluator(pset, toolbox.evaluate) makes one"
        )


class Stream(IntEnum):
    """What samples are drawn for. No two streams share any, nor any with ``default_rng(seed)``."""

    TEST = 0
    TRAINING = 1
    SCREENING = 2
    SITUATIONS = 3


def sample_stream(stream: Stream, seed: int = 0, *key: int) -> np.random.Generator:
    """Return the generator for one purpose of one run, and within that for `key`."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(stream, *key)))
