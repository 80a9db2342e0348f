"""Graft: the source's best trees as building blocks of new ones."""

from __future__ import annotations

from collections.abc import Iterator

from deap_transfer.archive.target import Seed, Target
from deap_transfer.errors import require_count
from deap_transfer.methods.base import Learner, Method, Source
from deap_transfer.methods.donors import Donors
from deap_transfer.methods.proposals import Proposals

_TRIES = 50  # for one graft, before the target is taken to have no place for the source's trees


class Graft(Learner):
    """Make new trees that each hold one of the whole run's best trees as a building block.

    The block goes under a new root, beside a small random tree or a second copy of itself. Or its
    variables are exchanged for others of the target, or one of them for a small expression. The
    random parts favour variables that the source did not use. A graft that is too tall loses its
    deepest nodes. In an ADF individual, one of the trees is changed.

    Parameters
    ----------
    archive
        The source run, a list of them, or a method such as `Expressions`.
    blocks
        How many of the best trees to use.
    """

    fraction = 0.5
    generative = True
    needs_history = True

    def __init__(self, archive: Source | Method, blocks: int = 5) -> None:
        super().__init__(archive)
        require_count("blocks", blocks)
        self.blocks = blocks
        self._donors = Donors(archive)

    def __call__(self, target: Target, count: int) -> Iterator[Seed]:
        """Yield up to `count` trees for `target`."""
        if not (donors := self._donors(target, self.blocks)):
            return
        proposals = Proposals(target, donors, self.blocks)
        for _ in range(count):
            grafts = (proposals.make("graft") for _ in range(_TRIES))
            if (graft := next(filter(None, grafts), None)) is None:
                return
            yield proposals.seed(graft)
