"""CodeFragments: new roots over old branches."""

from __future__ import annotations

import random
from collections.abc import Iterator
from functools import cache
from itertools import chain

from deap import gp

from deap_transfer.archive import Target, Tree
from deap_transfer.errors import require_count, require_share
from deap_transfer.methods.base import Source, TreeByTree, better_half


class CodeFragments(TreeByTree):
    """Make new trees whose root's children may be root children of good final trees.

    After Iqbal, Xue, Al-Sahaf and Zhang (2017), who mutate in the same way: see `as_expr`.

    Parameters
    ----------
    archive
        The source run, or a list of them. The better half of the final generation is used.
    probability
        The chance that a child of the new root is such a fragment.
    height
        The greatest height of a child that is grown at random instead.
    """

    generative = True

    def __init__(self, archive: Source, probability: float = 0.5, height: int = 3) -> None:
        super().__init__(archive)
        require_share("probability", probability)
        require_count("height", height, least=0, most=17)
        self.probability, self.height = probability, height
        self._records = better_half(archive)

    def _trees(self, target: Target, count: int) -> Iterator[gp.PrimitiveTree]:
        fragments = [child for tree in target.trees_of(self._records) for child in tree.children()]
        target.look_up(chain.from_iterable(fragments))
        room = target.max_height - 1
        options = target.grammar.giving(target.type_)
        roots = [option for option in options if 0 < option.height <= target.max_height]

        @cache
        def fragments_giving(type_: type) -> list[Tree]:
            return [fragment for fragment in fragments if target.accepts(fragment, type_, room)]

        while roots:
            root = random.choice(roots)
            nodes = [root.make()]
            for type_ in root.args:
                if fragments_giving(type_) and random.random() < self.probability:
                    nodes += target.bind(random.choice(fragments_giving(type_)), type_, room)
                else:
                    height = random.randint(0, min(self.height, room))
                    nodes += target.grammar.grow(type_, height, full=random.random() < 0.5)
            yield gp.PrimitiveTree(nodes)
