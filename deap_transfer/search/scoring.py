"""Scoring trees for a run: counted, never twice if costs are exact, and in parallel if asked."""

from __future__ import annotations

import copy
import pickle
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

import numpy as np

from deap_transfer.errors import InputError, require_count
from deap_transfer.racing.halving import RoundCosts
from deap_transfer.search.problem import Costs, Problem, Trees
from deap_transfer.search.simulator import training_seeds
from deap_transfer.search.streams import Stream, sample_stream
from deap_transfer.trees.grammar import digest
from deap_transfer.trees.randomness import WorkerPickler, generators_of, reseed, seeded

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
Task = tuple[Any, int]  # an individual, and the seed of the global generators for scoring it


@dataclass
class Ledger:
    """The evaluations that a run has spent and, if costs are exact, each tree's by its digest."""

    evaluations: int = 0
    known: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Scorer:
    """Calls a problem's `costs`, by a `map` if there is one, and keeps the `ledger`.

    Rivals meet the same samples. A random evaluator's draws are the same only if `is_common`.
    """

    problem: Problem
    ledger: Ledger
    seed: int
    map: Map | None = None
    is_common: bool = False

    def __call__(self, trees: Trees, rng: np.random.Generator, count: int) -> np.ndarray:
        """Return ``costs[tree, sample]`` on `count` samples drawn with `rng`."""
        if self.problem.noisy:
            return self._evaluate(trees, rng, count)
        keys, known = list(map(digest, trees)), self.ledger.known
        if new := {key: tree for key, tree in zip(keys, trees, strict=True) if key not in known}:
            costs = self._evaluate(list(new.values()), rng, 1)
            known.update(zip(new, costs.ravel().tolist(), strict=True))
        return np.array([[known[key]] * count for key in keys])

    def in_rounds(self, generation: int) -> RoundCosts:
        """Return the costs for the race of one generation."""
        return lambda trees, number, count: self(
            trees, sample_stream(Stream.TRAINING, self.seed, generation, number), count
        )

    def _evaluate(self, trees: Trees, rng: np.random.Generator, count: int) -> np.ndarray:
        problem, first = self.problem, self.seed * 1_000_000_007 + self.ledger.evaluations
        with seeded(first):  # so that no draw of the problem's changes what is bred next
            if self.map is None and not (problem.wraps_evaluator and problem.noisy):
                costs = np.asarray(problem.costs(trees, rng, count), float)
            elif problem.wraps_evaluator or problem.takes_seeds:
                # Each call has its own seed, so its noise does not depend on where it is made.
                seeds = list(range(first, first + len(trees) * count))
                if self.is_common or problem.takes_seeds:
                    seeds = training_seeds(rng, count) * len(trees)
                repeated = (tree for tree in trees for _ in range(count))
                tasks = list(zip(repeated, seeds, strict=True))
                score = partial(score_one, problem.costs, None, 1)
                costs = self._mapped(score, tasks).reshape(-1, count)
                if problem.takes_seeds and not np.isfinite(costs).any():
                    problem.costs(trees, rng, 0)  # raises here if the simulator is broken
            else:
                tasks = [(tree, first + index) for index, tree in enumerate(trees)]
                costs = self._mapped(partial(score_one, problem.costs, rng, count), tasks)
        if costs.shape != (len(trees), count):
            raise InputError(
                f"the problem's costs must have the shape [tree, sample] = "
                f"{(len(trees), count)}, not {costs.shape}"
            )
        self.ledger.evaluations += costs.size
        return costs

    def _mapped(self, score: Callable[[Task], np.ndarray], tasks: list[Task]) -> np.ndarray:
        return np.concatenate(list((self.map or map)(score, tasks)), dtype=float)


def score_one(costs: Costs, rng: Any, count: int, task: Task) -> np.ndarray:
    """Score one individual, with every generator that the problem may draw from seeded."""
    reseed(task[1], generators_of(costs))
    samples: Any = task[1] if rng is None else copy.deepcopy(rng)
    return np.asarray(costs([task[0]], samples, count))


def choose_map(toolbox: Any, workers: int | None) -> Map | None:
    """Return the `map` that spreads the trees, or None to score them here."""
    own = getattr(toolbox, "map", map)
    if getattr(own, "func", own) is map:  # every toolbox starts with the built-in one
        own = None
    if workers is None:
        return own
    require_count("workers", workers)
    if own is not None:
        raise InputError("give either workers or a toolbox with a map of its own, not both")
    return _Workers(workers)


class _Workers:
    """A `map` for `score_one` over joblib's processes."""

    def __init__(self, count: int) -> None:
        self._count, self._checked = count, False

    def __call__(self, score: Any, tasks: Iterable[Task]) -> list[np.ndarray]:
        from joblib import Parallel, delayed  # slow to import

        costs, *samples = score.args
        (pickler := WorkerPickler()).dump(costs)
        there = partial(_score_unpickled, pickler.file.getvalue(), *samples)
        found = Parallel(self._count)(map(delayed(there), tasks := list(tasks)))
        if not self._checked:
            self._checked, here = True, score(tasks[0])
            if not is_same(here, found[0]) and is_same(here, score(tasks[0])):
                raise InputError(
                    "a worker process gives a tree another cost than this one does; workers import "
                    "modules afresh, so pass what you changed in one as an argument"
                )
        return found


_unpickled = lru_cache(maxsize=1)(pickle.loads)


def _score_unpickled(pickled: bytes, rng: Any, count: int, task: Task) -> np.ndarray:
    return score_one(_unpickled(pickled), rng, count, task)


def is_same(costs: Any, others: Any) -> bool:
    """Tell whether costs are equal but for rounding."""
    return bool(np.allclose(costs, others, rtol=1e-9, atol=0, equal_nan=True))


def mean_cost(costs: Any) -> np.ndarray:
    """Return the mean of each row. Penalties may add up to infinity."""
    with np.errstate(over="ignore", invalid="ignore"):
        return np.mean(costs, axis=-1)
