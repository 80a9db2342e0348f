"""GTL: genetic transfer learning."""

from __future__ import annotations

import random
from collections.abc import Iterator
from itertools import chain

from deap_transfer.archive.target import Seed, Target
from deap_transfer.methods.base import Learner, Source, history


class GTL(Learner):
    """Draw at random from the best and the median tree of every generation.

    After Kocer and Arslan (2010), who fill 30% of the population in this way.

    Parameters
    ----------
    archive
        The source run with all its generations, or a list of such runs.
    """

    fraction = 0.3
    generative = True
    needs_history = True

    def __init__(self, archive: Source) -> None:
        super().__init__(archive)
        self._pool = [
            generation.at_rank(rank)
            for generation in history(archive, "GTL")
            for rank in (0, len(generation) // 2)
        ]

    def __call__(self, target: Target, count: int) -> Iterator[Seed]:
        """Yield `count` trees for `target`, drawn with replacement."""
        if pool := list(filter(target.accepts_record, self._pool)):
            for part in target.parts:
                part.look_up(chain.from_iterable(part.trees_of(pool)))
            for _ in range(count):
                yield target.bind_record(random.choice(pool))
