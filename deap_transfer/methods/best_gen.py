"""BestGen: the best trees of every generation."""

from __future__ import annotations

from collections.abc import Iterator

from deap_transfer.archive.target import Seed, Target
from deap_transfer.errors import require_count
from deap_transfer.methods.base import Learner, Source, history


class BestGen(Learner):
    """Hand over the `k` best trees of every generation (Dinh, Chu and Nguyen, 2015).

    The best tree of each generation comes first, from the last generation backwards, then the
    second best of each, and so on.

    Parameters
    ----------
    archive
        The source run with all its generations, or a list of such runs.
    k
        How many to take from each generation. The default is as many as fill the count.
    """

    fraction = 0.5
    needs_history = True

    def __init__(self, archive: Source, k: int | None = None) -> None:
        super().__init__(archive)
        if k is not None:
            require_count("k", k)
        self._generations = history(archive, "BestGen")
        largest = max(map(len, self._generations))
        self._ranks = largest if k is None else min(k, largest)

    def __call__(self, target: Target, count: int) -> Iterator[Seed]:
        """Yield up to `count` trees for `target`."""
        records = (
            generation.at_rank(rank)
            for rank in range(self._ranks)
            for generation in self._generations
            if rank < len(generation)
        )
        return target.bind_records(records, count)
