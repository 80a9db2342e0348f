"""The individuals of our own runs, and random trees for them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from hashlib import blake2b
from typing import Any, Self

from deap import base, gp

from deap_transfer.archive import Target
from deap_transfer.errors import InputError
from deap_transfer.search.settings import Settings, within_limits
from deap_transfer.trees.grammar import spelling

_TALLEST_RANDOM_TREE = 5
_TALLEST_MUTATION = 3
_TRIES_FOR_A_NEW_TREE = 100
_TRIES_FOR_A_SMALL_TREE = 1_000


class Cost(base.Fitness):
    weights = (-1.0,)

    def __init__(self, values: tuple[float, ...] = ()) -> None:
        # DEAP's own checks the weights anew for each individual, which takes longer than the rest.
        if values:
            self.values = values


class Reward(Cost):
    weights = (1.0,)


class Individual(gp.PrimitiveTree):
    """A tree with a cost. Unlike a `creator` class, it pickles without touching global state."""

    fitness_class = Cost
    # What `retrain` knows of a tree: the number of its costs so far, their sum as measured, their
    # sum adjusted for the difficulty of the samples, and the estimate that ranks it.
    samples, measured, total, estimate = 0, 0.0, 0.0, 0.0

    def __init__(self, nodes: Iterable[Any] = ()) -> None:
        list.__init__(self, nodes)
        self.fitness = self.fitness_class()

    def copied(self) -> Self:
        """Return a copy with the same fitness."""
        twin = type(self)(self)
        twin.fitness.wvalues = self.fitness.wvalues
        return twin


class Maximising(Individual):
    """A tree whose fitness is its cost negated: the value that the user's evaluator returned."""

    fitness_class = Reward


def set_costs(population: Iterable[Individual], costs: Iterable[float]) -> None:
    for individual, cost in zip(population, costs, strict=True):
        individual.fitness.wvalues = (-float(cost),)


def cost_of(individual: Individual) -> float:
    return -individual.fitness.wvalues[0]


def digest(tree: Iterable[Any]) -> str:
    """Return a short text that is equal for equal trees."""
    return blake2b(repr(spelling(tree)).encode(), digest_size=8).hexdigest()


def random_trees(pset: gp.PrimitiveSetTyped, max_height: int) -> Callable[[], list[Any]]:
    """Return a maker of ramped half-and-half trees that avoids repeating itself."""
    tallest = min(_TALLEST_RANDOM_TREE, max_height)
    grow = Target(pset, max_height=max_height).grow
    make = partial(gp.genHalfAndHalf, pset, min(1, tallest)) if _deap_can_grow(pset) else grow
    seen = set()

    def new_tree() -> list[Any]:
        for _ in range(_TRIES_FOR_A_NEW_TREE):
            if (key := spelling(tree := make(tallest))) not in seen:
                break
        seen.add(key)
        return tree

    return new_tree


def initial_trees(
    pset: gp.PrimitiveSetTyped, settings: Settings, expr: Callable[[], list[Any]] | None
) -> Callable[[], list[Any]]:
    """Return a maker of random trees within the limits: the user's `expr`, or else ours."""
    if expr is None and settings.max_size is None:
        return random_trees(pset, settings.max_height)
    # Trees much taller than this would seldom be within the size limit.
    height = max((settings.max_size or 0) // 3, Target(pset).grammar.lowest(pset.ret))
    make = expr or random_trees(pset, min(settings.max_height, int(height)))

    def new_tree() -> list[Any]:
        for _ in range(_TRIES_FOR_A_SMALL_TREE):
            if within_limits(tree := make(), settings):
                return tree
        raise InputError(
            f"no random tree was within max_height={settings.max_height} and "
            f"max_size={settings.max_size}; raise the limits"
        )

    return new_tree


def random_subtrees(pset: gp.PrimitiveSetTyped) -> Callable[..., list[Any]]:
    """Return mutation's ``expr(type_=...)``."""
    if _deap_can_grow(pset):
        return partial(gp.genGrow, pset, 0, _TALLEST_MUTATION)
    return partial(Target(pset).grammar.grow, height=_TALLEST_MUTATION)


def _deap_can_grow(pset: gp.PrimitiveSetTyped) -> bool:
    # DEAP's generators fail on a type that has only terminals or only functions.
    return isinstance(pset, gp.PrimitiveSet) and pset.prims_count > 0
