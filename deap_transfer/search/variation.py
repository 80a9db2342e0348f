"""Selection, crossover and mutation as in Koza's GP, where DEAP's stock operators differ.

A point is an inner node, the root included, nine times in ten. A child that would be too tall is
replaced by its own parent. `crossover` and `mutate` follow DEAP's convention, for any loop.
`Breeder` makes the same children for a whole generation without copying a parent first.
"""

from __future__ import annotations

import copy
import random
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import chain
from typing import Any

import numpy as np

from deap_transfer.errors import InputError
from deap_transfer.search.evolution import merits
from deap_transfer.search.settings import Settings
from deap_transfer.trees import walk

_INNER_NODE_CHANCE = 0.9

Nodes = list[Any]
Grow = Callable[..., Nodes]  # grow(type_=...) returns a random subtree


class _Measured:
    """A tree with the depth of each node. A child's depths are spliced from its parents'."""

    __slots__ = ("depths", "nodes")

    def __init__(self, nodes: Nodes, depths: bytes) -> None:
        self.nodes, self.depths = nodes, depths

    def point(self) -> int:
        depths, draw = self.depths, random.random
        size = len(depths)
        inner = size > 1 and draw() < _INNER_NODE_CHANCE
        while True:
            after = int(draw() * size) + 1
            if inner == (after < size and depths[after] > depths[after - 1]):
                return after - 1

    def with_graft(self, point: int, donor: _Measured, start: int, max_height: int) -> _Measured:
        """This tree with the donor's subtree at `point`, or unchanged if that is too tall."""
        depths, theirs = self.depths, donor.depths
        stop = _deeper_than(theirs[start])(theirs, start + 1).end()
        graft = theirs[start:stop].translate(_lowered_by(depths[point] - theirs[start]))
        if max(graft) > max_height:
            return self
        rest = _deeper_than(depths[point])(depths, point + 1).end()
        nodes = self.nodes.copy()
        nodes[point:rest] = donor.nodes[start:stop]
        return _Measured(nodes, depths[:point] + graft + depths[rest:])

    def crossed(self, donor: _Measured, max_height: int) -> _Measured:
        point, start = self.point(), donor.point()
        if donor.nodes[start].ret is not (type_ := self.nodes[point].ret):
            fitting = [index for index, node in enumerate(donor.nodes) if node.ret is type_]
            if not fitting:
                return self
            start = random.choice(fitting)
        return self.with_graft(point, donor, start, max_height)

    def mutated(self, grow: Grow, max_height: int) -> _Measured:
        point = self.point()
        return self.with_graft(point, _measure(grow(type_=self.nodes[point].ret)), 0, max_height)


def _measure(tree: Nodes) -> _Measured:
    return _Measured(tree, bytes(walk.depths(tree)))


@cache
def _deeper_than(depth: int) -> Callable[[bytes, int], Any]:
    """Return a matcher of the depths that follow a node of this depth, to its subtree's end."""
    return re.compile(rb"[^\x00-\x%02x]*" % depth).match


@cache
def _lowered_by(drop: int) -> bytes:
    return bytes((depth + drop) % 256 for depth in range(256))


def crossover(first: Any, second: Any, max_height: int) -> tuple[Any, Any]:
    """Replace a subtree of each tree with one from the other, in place."""
    one, other = _measure(first), _measure(second)
    children = [list(a.crossed(b, max_height).nodes) for a, b in ((one, other), (other, one))]
    first[0:], second[0:] = children
    return first, second


def mutate(individual: Any, expr: Grow, max_height: int) -> tuple[Any]:
    """Replace a subtree with ``expr(type_=...)``, in place."""
    individual[0:] = _measure(individual).mutated(expr, max_height).nodes
    return (individual,)


def select(individuals: Sequence[Any], k: int, tournsize: int) -> list[Any]:
    """`tools.selTournament` for one objective, many times faster, and with NaN as the worst."""
    rng = np.random.default_rng(random.getrandbits(64))
    entrants = rng.integers(len(individuals), size=(k, tournsize))
    winners = entrants[np.arange(k), merits(individuals)[entrants].argmax(axis=1)]
    return [individuals[winner] for winner in winners.tolist()]


class Breeder:
    """Makes a generation's children, each by one of crossover, mutation and reproduction.

    A `toolbox`'s ``select``, ``mate`` and ``mutate`` replace ours. The breeder remembers the node
    depths of its last parents and children, so nothing else may change them.
    """

    def __init__(self, grow: Grow, settings: Settings, toolbox: Any = None) -> None:
        self._grow, self._settings = grow, settings
        self._select, self._mate, self._mutate = (
            getattr(toolbox, name, None) for name in ("select", "mate", "mutate")
        )
        self._known: dict[int, _Measured] = {}  # by `id`, which a tree keeps while it is held

    def __call__(self, population: Sequence[Any], n: int) -> list[Any]:
        return list(self.children(population, n))

    def children(self, population: Sequence[Any], n: int) -> Iterator[Any]:
        """Yield `n` children, each made only when it is asked for."""
        self._known = known = {
            id(tree): self._known.get(id(tree)) or _measure(tree) for tree in population
        }
        parents, container = self._parents(population, 2 * n), type(population[0])
        for _ in range(n):
            measured = self._child(parents)
            child = container(measured.nodes)
            known[id(child)] = _Measured(child, measured.depths)
            yield child

    def _parents(self, population: Sequence[Any], most: int) -> Iterator[Any]:
        if self._select is None:
            return iter(select(population, most, self._settings.tournament_size))
        # As in `eaSimple`: some of DEAP's selections cannot choose more than there are.
        return chain.from_iterable(self._selected(population) for _ in range(most))

    def _selected(self, population: Sequence[Any]) -> list[Any]:
        if not (chosen := list(self._select(list(population), len(population)))):  # type: ignore[misc]
            raise InputError("the toolbox's select chose no individual")
        # A selection may return copies.
        self._known |= {id(t): _measure(t) for t in chosen if id(t) not in self._known}
        return chosen

    def _child(self, parents: Iterator[Any]) -> _Measured:
        settings, draw = self._settings, random.random()
        parent = self._known[id(first := next(parents))]
        if draw < settings.crossover:
            if self._mate is None:
                child = parent.crossed(self._known[id(next(parents))], settings.max_height)
            else:
                child = self._varied(self._mate, first, next(parents))
        elif draw < settings.crossover + settings.mutation:
            if self._mutate is None:
                child = parent.mutated(self._grow, settings.max_height)
            else:
                child = self._varied(self._mutate, first)
        else:
            return parent
        return parent if settings.max_size and len(child.nodes) > settings.max_size else child

    def _varied(self, operator: Callable[..., Any], *parents: Any) -> _Measured:
        """Return the first child of a DEAP operator, or its parent if it is too tall."""
        children = operator(*map(copy.deepcopy, parents))
        if not isinstance(children, tuple | list) or not isinstance(children[0], list):
            raise InputError("a toolbox's mate and mutate must return a tuple of individuals")
        if max(walk.depths(children[0])) > self._settings.max_height:
            return self._known[id(parents[0])]
        return _measure(children[0])
