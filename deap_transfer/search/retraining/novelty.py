"""Phenotypic duplicate removal: telling which trees behave like none that was tried."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from hashlib import blake2b

import numpy as np

from deap_transfer.search.individuals import Individual, spelling
from deap_transfer.search.problem import Problem

_BATCHES = 8  # after so many, the problem seems to have no more behaviours to offer


class Novelty:
    """Remembers a digest of each behaviour, or of each tree if the problem cannot describe any."""

    def __init__(self, problem: Problem, tried: Iterable[str] = ()) -> None:
        self._behaviour = problem.behaviour
        self.tried = set(tried)

    def pick(self, trees: list[Individual], count: int) -> list[Individual]:
        """Return the first `count` trees that are new, which from now on count as tried."""
        picked: list[Individual] = []
        for tree, phenotype in zip(trees, self._phenotypes(trees), strict=True):
            digest = blake2b(phenotype, digest_size=8).hexdigest()
            if len(picked) < count and digest not in self.tried:
                self.tried.add(digest)
                picked.append(tree)
        return picked

    def collect(self, make: Callable[[int], list[Individual]], count: int) -> list[Individual]:
        """Return `count` trees from ``make(n)``: new ones, for as long as they can be found."""
        found: list[Individual] = []
        for _ in range(_BATCHES):
            if len(found) < count:
                found += self.pick(make(count), count - len(found))
        return found + make(count - len(found))

    def _phenotypes(self, trees: list[Individual]) -> list[bytes]:
        if self._behaviour is None:
            return [repr(spelling(tree)).encode() for tree in trees]
        return [np.asarray(row).tobytes() for row in self._behaviour(trees)]
