"""FullTree: the best trees, as they are."""

from __future__ import annotations

from collections.abc import Iterator

from deap_transfer.archive.target import Seed, Target
from deap_transfer.methods.base import Learner, Source, final_ranking


class FullTree(Learner):
    """Hand over the best trees of the final generation (Dinh, Chu and Nguyen, 2015).

    A tree that is too tall for the target gives its place to the next best.

    Parameters
    ----------
    archive
        The source run, or a list of them.
    """

    fraction = 0.5

    def __init__(self, archive: Source) -> None:
        super().__init__(archive)
        self._records = final_ranking(archive)

    def __call__(self, target: Target, count: int) -> Iterator[Seed]:
        """Yield up to `count` trees for `target`, best first."""
        return target.bind_records(self._records, count)
