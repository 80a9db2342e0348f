"""Graft: the source's best trees as building blocks of new ones."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence

from deap_transfer.archive.target import Seed, Target
from deap_transfer.errors import require_count
from deap_transfer.methods.base import Learner, Method, Source
from deap_transfer.methods.donors import Donor, Donors
from deap_transfer.methods.editing import Editor, Nodes
from deap_transfer.methods.seeds import adopt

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
        donors = self._donors(target, self.blocks)
        editors = editors_for(target, donors)
        failures = 0
        while donors and count and failures < _TRIES:
            donor = random.choice(donors)
            seed = as_seed(graft(donor.trees, editors), editors, target)
            if seed is None:
                failures += 1
            else:
                failures, count = 0, count - 1
                yield target.credit(seed, donor.origin._replace(kind="graft"))


def editors_for(target: Target, donors: Sequence[Donor]) -> list[Editor]:
    """Return an editor for each tree of an individual."""
    return [Editor(part, [each.trees[part.index] for each in donors]) for part in target.parts]


def pick_tree(editors: Sequence[Editor]) -> int:
    """Draw which tree of an individual to change: the main one at least half of the time."""
    return 0 if random.random() < 0.5 else random.randrange(len(editors))


def graft(trees: Sequence[Nodes], editors: Sequence[Editor]) -> list[Nodes]:
    """Graft one tree of an individual."""
    slot = pick_tree(editors)
    return [editors[i].grafted(tree) if i == slot else tree for i, tree in enumerate(trees)]


def as_seed(trees: Sequence[Nodes], editors: Sequence[Editor], target: Target) -> Seed | None:
    """Return edited trees as a seed within the height limit, or None if a type is wrong."""
    trimmed = list(map(Editor.trimmed, editors, trees))
    return target.join(list(map(adopt, trimmed, target.parts))) if all(trimmed) else None
