"""The steps by which `Auto` makes a new individual without evaluating any."""

from __future__ import annotations

import random
from collections.abc import Sequence
from itertools import cycle

from deap_transfer.archive.provenance import RANDOM, Origin
from deap_transfer.archive.target import Seed, Target
from deap_transfer.methods.donors import Donor
from deap_transfer.methods.editing import Nodes, span, spliced
from deap_transfer.methods.graft import as_seed, editors_for, graft, pick_tree
from deap_transfer.trees.walk import depths

_BLOCKS = 5


class Proposals:
    """Makes individuals for one target, from the source's trees or from a given parent.

    Attributes
    ----------
    blocks
        The source's best individuals.
    """

    def __init__(self, target: Target, donors: list[Donor]) -> None:
        self.target, self.donors, self.blocks = target, donors, donors[:_BLOCKS]
        self.editors = editors_for(target, self.blocks)
        self._in_order = cycle(donors)
        # Room for two blocks side by side, but not for doubling again and again.
        self._most_nodes = 2 * max(sum(map(len, each.trees)) for each in self.blocks) + 60

    def as_seed(self, trees: Sequence[Nodes]) -> Seed | None:
        """Return trees as a seed for the target, or None if they cannot be one."""
        too_large = sum(map(len, trees)) > self._most_nodes
        return None if too_large else as_seed(trees, self.editors, self.target)

    def make(self, kind: str, parent: Donor) -> tuple[Sequence[Nodes], Origin]:
        """Take one step of a kind. The first four kinds ignore the parent."""
        if kind == "random":
            return [list(part.grow()) for part in self.target.parts], RANDOM
        if kind == "source tree":
            donor = next(self._in_order)
            for tree, editor in zip(donor.trees, self.editors, strict=True):
                if not issubclass(tree[0].ret, editor.target.type_):
                    self.target.log.dropped.add(donor.origin)
                elif max(depths(tree)) > self.target.max_height:
                    self.target.log.repaired.add(donor.origin)
            return donor
        if kind in ("graft", "branch"):
            parent = random.choice(self.blocks)
        origin = parent.origin._replace(kind=kind)
        if kind == "graft":
            return graft(parent.trees, self.editors), origin
        trees, slot = list(parent.trees), pick_tree(self.editors)
        trees[slot] = self._edited(kind, trees[slot], slot)
        return trees, origin

    def _edited(self, kind: str, tree: Nodes, slot: int) -> Nodes:
        editor = self.editors[slot]
        match kind:
            case "branch":
                return tree[span(tree, editor.point(tree, 0.6))]
            case "crossover":
                return editor.crossed(tree, random.choice(self.donors).trees[slot])
            case "second graft":
                return editor.grafted(tree)
            case "insertion":
                return editor.inserted(tree, editor.point(tree, 0.8))
            case "swap":
                index = editor.point(tree, 0.6)
                return spliced(tree, index, editor.swapped(tree[span(tree, index)]))
            case "mutation":
                index = random.randrange(len(tree))
                return spliced(tree, index, editor.small_tree(editor.required_type(tree, index)))
        raise ValueError(kind)
