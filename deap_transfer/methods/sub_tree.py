"""SubTree: one branch of each good tree."""

from __future__ import annotations

import random
from collections.abc import Iterator

from deap import gp

from deap_transfer.archive import Target
from deap_transfer.methods.base import Source, TreeByTree, final_ranking


class SubTree(TreeByTree):
    """Hand over a random child of the root of each best final tree (Dinh, Chu and Nguyen, 2015).

    A tree with no child of the right type and height gives its place to the next best.

    Parameters
    ----------
    archive
        The source run, or a list of them.
    """

    def __init__(self, archive: Source) -> None:
        super().__init__(archive)
        self._records = final_ranking(archive)

    def _trees(self, target: Target, count: int) -> Iterator[gp.PrimitiveTree]:
        for tree in target.trees_of(self._records):
            if children := list(filter(target.accepts, tree.children())):
                yield target.bind(random.choice(children))
