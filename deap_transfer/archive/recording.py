"""Taking a snapshot of a DEAP population."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, chain, pairwise
from typing import Any

import numpy as np

from deap_transfer.archive.ranking import Fitness
from deap_transfer.archive.records import Vocabulary
from deap_transfer.archive.trees import Tree, symbol_of
from deap_transfer.errors import InputError


def snapshot(trees: Sequence[Sequence[Any]], vocabulary: Vocabulary | None = None) -> list[Tree]:
    """Turn DEAP trees into data.

    A population shares a few hundred node objects among all its trees, so each is described
    once, and everything that is done for every node stays in C.
    """
    fixed = {s.name for s in chain(*vocabulary.symbols.values())} if vocabulary else ()
    try:
        nodes = np.fromiter(chain.from_iterable(trees), object, sum(map(len, trees)))
        leader = _leaders(nodes)
        distinct = np.flatnonzero(leader == np.arange(len(nodes)))
        symbols = np.empty(len(nodes), object)
        symbols[distinct] = np.fromiter((symbol_of(n, fixed) for n in nodes[distinct]), object)
    except (AttributeError, TypeError):
        raise InputError(
            "an individual must be a DEAP tree, or a list of trees with a list of primitive sets"
        ) from None
    flat = symbols[leader].tolist()
    return [Tree(flat[a:b]) for a, b in pairwise(accumulate(map(len, trees), initial=0))]


def _leaders(objects: np.ndarray) -> np.ndarray:
    """Map each index to one chosen index of the same object: a hash table, filled in rounds."""
    addresses = np.frombuffer(objects.tobytes(), np.intp)  # every `id`, at once
    slots = (addresses >> 4) & 0xFFFF
    table, leader = np.empty(0x10000, np.intp), np.empty(len(objects), np.intp)
    waiting = np.arange(len(objects))
    while waiting.size:
        table[slots] = waiting
        leader[waiting] = winners = table[slots]
        collided = addresses[winners] != addresses[waiting]
        waiting, slots = waiting[collided], slots[collided]
    return leader


def fitness_of(individual: Any) -> Fitness:
    """Return an individual's fitness values: none if they are not set."""
    fitness = getattr(individual, "fitness", None)
    if fitness is None:
        return ()
    try:
        return tuple(map(float, fitness.values))
    except (ZeroDivisionError, TypeError):  # a weight of zero, or an array of one value
        pairs = zip(fitness.wvalues, fitness.weights, strict=True)
        return tuple(
            float(np.ravel(value)[0]) / weight if weight else 0.0 for value, weight in pairs
        )


class OffspringWatch:
    """Notices when the recorded lists are offspring, and the survivors are kept elsewhere.

    DEAP's algorithms hand over the caller's own list first, and later keep the survivors in it.
    If that list has moved on, but not to what was last recorded, a selection came between.
    """

    def __init__(self, population: Sequence[Any]) -> None:
        self._own_list = population
        self._first = self._last = list(population)
        self._updates = 1
        self._selected = False
        self._sizes: set[int] = set()

    def see(self, population: Sequence[Any]) -> None:
        """Take note of one more update."""
        is_own = population is self._own_list
        self._selected = not is_own and self._moved_elsewhere()
        self._sizes.add(len(self._first if is_own else population))
        self._last = list(population)
        self._updates += 1

    @property
    def suspicious(self) -> bool:
        """Whether the last record seems to hold offspring."""
        mu_then_lambda = len(self._sizes) == 1 and len(self._first) not in self._sizes
        return self._selected or mu_then_lambda or (self._updates == 2 and self._moved_elsewhere())

    def _moved_elsewhere(self) -> bool:
        now, first, last = (set(map(id, p)) for p in (self._own_list, self._first, self._last))
        return len(self._own_list) == len(self._first) and now not in (first, last)
