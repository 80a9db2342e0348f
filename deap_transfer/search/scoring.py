"""Scoring trees for a run: counted, never twice if costs are exact, and in parallel if asked."""

from __future__ import annotations

import copy
import random
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from deap import gp

from deap_transfer.errors import InputError, require_count
from deap_transfer.search.individuals import digest
from deap_transfer.search.problem import Costs, Problem, Trees
from deap_transfer.trees.randomness import all_seeded

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]

_AS_GOOD_AS_INFINITE = 1e300  # sums of larger costs could overflow


class Scorer:
    """Calls a problem's `costs`, and counts the evaluations.

    Attributes
    ----------
    known
        The cost of every tree that was scored, by its digest. It stays empty if costs are noisy.
    """

    def __init__(self, problem: Problem, map_: Map | None = None) -> None:
        self.problem, self._map = problem, map_
        self.evaluations = 0
        self.known: dict[str, float] = {}

    def __call__(self, trees: Trees, rng: np.random.Generator, count: int) -> np.ndarray:
        """Return ``costs[tree, sample]`` on `count` samples drawn with `rng`."""
        if self.problem.noisy:
            return self._evaluate(trees, rng, count)
        keys = list(map(digest, trees))
        new = {key: tree for key, tree in zip(keys, trees, strict=True) if key not in self.known}
        if new:
            costs = self._evaluate(list(new.values()), rng, 1)
            self.known.update(zip(new, costs.ravel().tolist(), strict=True))
        return np.array([[self.known[key]] * count for key in keys])

    def _evaluate(self, trees: Trees, rng: np.random.Generator, count: int) -> np.ndarray:
        if self._map is None:
            costs = np.asarray(self.problem.costs(trees, rng, count), float)
        else:
            score = partial(_score_one, self.problem.costs, rng, count)
            with all_seeded(int(copy.deepcopy(rng).integers(2**32))):
                tasks = [(tree, random.getrandbits(32)) for tree in trees]
                costs = np.concatenate(list(self._map(score, tasks)), dtype=float)
        if costs.shape != (len(trees), count):
            raise InputError(
                f"the problem's costs must have the shape [tree, sample] = "
                f"{(len(trees), count)}, not {costs.shape}"
            )
        self.evaluations += costs.size
        return costs


def _score_one(
    costs: Costs, rng: np.random.Generator, count: int, task: tuple[gp.PrimitiveTree, int]
) -> np.ndarray:
    """Every tree meets the same samples, and its noise does not depend on the worker."""
    tree, seed = task
    random.seed(seed)
    np.random.seed(seed)
    return costs([tree], copy.deepcopy(rng), count)


def choose_map(toolbox: Any, workers: int | None) -> Map | None:
    """Return the `map` that spreads the trees, or None to score them here in one call."""
    own = getattr(toolbox, "map", map)
    if getattr(own, "func", own) is map:  # every toolbox starts with the built-in one
        own = None
    if workers is None:
        return own
    require_count("workers", workers)
    if own is not None:
        raise InputError("give either workers or a toolbox with a map of its own, not both")
    from joblib import Parallel, delayed  # slow to import

    return lambda function, tasks: Parallel(workers)(map(delayed(function), tasks))


def summable(costs: np.ndarray | float) -> np.ndarray:
    """Return the costs with infinity in place of NaN and of penalties such as the largest float."""
    return np.where(costs < _AS_GOOD_AS_INFINITE, costs, np.inf)
