"""FeatureWeights: random trees that favour the terminals of good trees."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Iterator, Sequence

from deap import gp

from deap_transfer.archive import Target
from deap_transfer.errors import require_count
from deap_transfer.methods.base import Source, TreeByTree, better_half
from deap_transfer.trees.grammar import Option


class FeatureWeights(TreeByTree):
    """Grow random trees whose terminals are drawn by their weight in good source trees.

    After Ardeh, Mei and Zhang (2019). A terminal's weight is the number of times that it occurs
    in the better half of the final generation.

    Parameters
    ----------
    archive
        The source run, or a list of them.
    height
        The trees are ramped half-and-half, from height 1 to this.
    """

    generative = True

    def __init__(self, archive: Source, height: int = 4) -> None:
        super().__init__(archive)
        require_count("height", height, least=0, most=17)
        self.height = height
        self._records = better_half(archive)

    def _trees(self, target: Target, count: int) -> Iterator[gp.PrimitiveTree]:
        trees = target.trees_of(self._records)
        leaves = Counter(symbol.generic for tree in trees for symbol in tree if not symbol.arity)
        weights: Counter[Option] = Counter()
        for symbol, occurrences in leaves.items():
            for option in target.choices(symbol)[:1]:
                nodes = option.node if isinstance(option.node, list) else []  # of an expression
                used = [target.grammar.by_identity.get(id(node), option) for node in nodes]
                weights.update(dict.fromkeys([option, *used], occurrences))

        def pick_leaf(options: Sequence[Option]) -> Option:
            shares = [weights[option] for option in options]
            return random.choices(options, shares if any(shares) else None)[0]

        while True:
            yield target.grow(self.height, pick_leaf=pick_leaf)
