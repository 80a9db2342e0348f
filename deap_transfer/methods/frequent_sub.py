"""FrequentSub: what good trees repeat most."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import chain

from deap import gp

from deap_transfer.archive import Tree
from deap_transfer.archive.records import without_repeats
from deap_transfer.archive.target import Seed, Target
from deap_transfer.errors import InputError
from deap_transfer.methods.base import Source, TreeByTree, better_half

_SCOPES = ("whole", "children", "all")


class FrequentSub(TreeByTree):
    """Hand over the most frequent distinct subtrees of the better half of the final generation.

    After Ardeh, Mei and Zhang (2019). Of two that are equally frequent, the one from the better
    tree comes first.

    Parameters
    ----------
    archive
        The source run, or a list of them.
    scope
        What is counted: ``"whole"`` trees (the paper's FreqSub-Root), the root's ``"children"``,
        or ``"all"`` subtrees.
    """

    def __init__(self, archive: Source, scope: str = "whole") -> None:
        super().__init__(archive)
        if scope not in _SCOPES:
            raise InputError(f"scope must be one of {', '.join(_SCOPES)}, not {scope!r}")
        self.scope = scope
        self._records = better_half(archive)

    def __call__(self, target: Target, count: int) -> Iterator[Seed]:
        """Yield up to `count` trees for `target`, the most frequent first."""
        if self.scope != "whole":
            return super().__call__(target, count)
        counts = Counter(record.trees for record in self._records)
        records = sorted(without_repeats(self._records), key=lambda each: -counts[each.trees])
        return target.bind_records(records, count)

    def _trees(self, target: Target, count: int) -> Iterator[gp.PrimitiveTree]:
        pieces = Tree.children if self.scope == "children" else Tree.subtrees
        counts = Counter(chain.from_iterable(map(pieces, target.trees_of(self._records))))
        return (target.bind(tree) for tree, _ in counts.most_common() if target.accepts(tree))
