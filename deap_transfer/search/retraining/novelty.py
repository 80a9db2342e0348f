"""Phenotypic duplicate removal: telling which trees behave like none that was tried."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from hashlib import blake2b
from itertools import chain, islice
from typing import Any

import numpy as np

from deap_transfer.search.individuals import digest
from deap_transfer.search.problem import Problem

_BATCHES = 8  # after so many, the problem seems to have no more behaviours to offer
_TREES_PER_NEW_ONE, _FEWEST_AT_ONCE = 2, 16  # these only decide how many are described in a call


class Novelty:
    """Remembers a digest of each behaviour, or of each tree if the problem cannot describe any."""

    def __init__(self, problem: Problem, tried: Iterable[str] = ()) -> None:
        self._behaviour = problem.behaviour
        self.tried = set(tried)

    def pick(self, trees: list[Any], count: int) -> list[Any]:
        """Return the first `count` trees that are new, which from now on count as tried."""
        picked: list[Any] = []
        for tree, phenotype in zip(trees, self._phenotypes(trees), strict=True):
            if len(picked) < count and phenotype not in self.tried:
                self.tried.add(phenotype)
                picked.append(tree)
        return picked

    def collect(self, make: Callable[[int], Iterator[Any]], count: int) -> list[Any]:
        """Return `count` trees from ``make(n)``: new ones, for as long as they can be found."""
        trees = chain.from_iterable(make(count) for _ in range(_BATCHES))
        found: list[Any] = []
        while missing := count - len(found):
            if not (some := list(islice(trees, _TREES_PER_NEW_ONE * missing + _FEWEST_AT_ONCE))):
                return found + list(make(missing))
            found += self.pick(some, missing)
        return found

    def _phenotypes(self, trees: list[Any]) -> list[str]:
        if self._behaviour is None or not trees:
            return list(map(digest, trees))
        rows = self._behaviour(trees)
        return [blake2b(np.asarray(row).tobytes(), digest_size=8).hexdigest() for row in rows]
