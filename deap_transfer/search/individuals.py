"""The individuals of our own runs, and random trees for them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from functools import partial
from typing import Any

from deap import base, gp

from deap_transfer.archive import Target

_TALLEST_RANDOM_TREE = 5
_TALLEST_MUTATION = 3
_TRIES_FOR_A_NEW_TREE = 100


class Cost(base.Fitness):
    weights = (-1.0,)

    def __init__(self, values: tuple[float, ...] = ()) -> None:
        # DEAP's own checks the weights anew for each individual, which takes longer than the rest.
        if values:
            self.values = values


class Individual(gp.PrimitiveTree):
    """A tree with a cost. Unlike a `creator` class, it pickles without touching global state."""

    total, samples = 0.0, 0  # the sum and the number of its costs so far, which `retrain` keeps

    def __init__(self, nodes: Iterable[Any] = ()) -> None:
        list.__init__(self, nodes)
        self.fitness = Cost()


def set_costs(population: Iterable[Individual], costs: Iterable[float]) -> None:
    for individual, cost in zip(population, costs, strict=True):
        individual.fitness.wvalues = (-float(cost),)


def spelling(tree: Iterable[Any]) -> tuple[Hashable, ...]:
    """A key that is equal for equal trees, and cheaper than `str`."""
    return tuple([node.name if type(node) is gp.Primitive else node.format() for node in tree])


def random_trees(pset: gp.PrimitiveSetTyped, max_height: int) -> Callable[[], list[Any]]:
    """Return a maker of ramped half-and-half trees that avoids repeating itself."""
    tallest = min(_TALLEST_RANDOM_TREE, max_height)
    grow = Target(pset, max_height=max_height).grow
    make = partial(gp.genHalfAndHalf, pset, 1) if _deap_can_grow(pset) else grow
    seen = set()

    def new_tree() -> list[Any]:
        for _ in range(_TRIES_FOR_A_NEW_TREE):
            if (key := spelling(tree := make(tallest))) not in seen:
                break
        seen.add(key)
        return tree

    return new_tree


def random_subtrees(pset: gp.PrimitiveSetTyped) -> Callable[..., list[Any]]:
    """Return mutation's ``expr(type_=...)``."""
    if _deap_can_grow(pset):
        return partial(gp.genGrow, pset, 0, _TALLEST_MUTATION)
    return partial(Target(pset).grammar.grow, height=_TALLEST_MUTATION)


def _deap_can_grow(pset: gp.PrimitiveSetTyped) -> bool:
    # DEAP's generators fail on a type that has only terminals or only functions.
    return isinstance(pset, gp.PrimitiveSet) and pset.prims_count > 0
