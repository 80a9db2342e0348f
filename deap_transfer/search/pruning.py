"""Pruning: cutting from a tree what changes nothing that it does."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import islice

import numpy as np
from deap import gp

from deap_transfer.trees.walk import required_types

Measure = Callable[[Sequence[gp.PrimitiveTree]], np.ndarray]

SAMPLES = (2, 6, 16)  # a cut is checked on more and more of them; most bad cuts fail at once


def prune(
    tree: gp.PrimitiveTree,
    root_type: type,
    behaviour: Measure,
    checks: Sequence[tuple[Measure, int]],
    budget: float,
) -> gp.PrimitiveTree:
    """Replace subtrees with parts of themselves, where nothing can tell the difference.

    A cut must leave the tree's `behaviour` as it is, and then its costs in each of the `checks`:
    a function that scores trees on fixed samples, and the evaluations that a tree takes. At most
    `budget` evaluations are spent.
    """
    wanted, full_price = behaviour([tree])[0], sum(price for _, price in checks)
    uncut = cache(lambda check: check([tree]))
    budget -= full_price

    def costs_the_same(candidate: gp.PrimitiveTree) -> bool:
        nonlocal budget
        if budget < full_price:
            return False
        for check, price in checks:
            budget -= price
            if not np.allclose(check([candidate]), uncut(check), rtol=1e-9, atol=1e-20):
                return False
        return True

    def cut_down(allowed: Callable[[gp.PrimitiveTree], bool]) -> gp.PrimitiveTree:
        pruned, start = gp.PrimitiveTree(tree), 0
        while start < len(pruned) and budget >= full_price:
            if cuts := sorted(_cuts(pruned, start, root_type), key=len):
                rows = zip(cuts, behaviour(cuts), strict=True)
                alike = (cut for cut, row in rows if np.array_equal(row, wanted, equal_nan=True))
                pruned = next(filter(allowed, alike), pruned)
            start += 1
        return pruned

    # Most often all the cuts are harmless, and one check serves for all.
    boldest = cut_down(lambda cut: True)
    return (
        boldest
        if len(boldest) == len(tree) or costs_the_same(boldest)
        else cut_down(costs_the_same)
    )


def _cuts(tree: gp.PrimitiveTree, start: int, root_type: type) -> Iterator[gp.PrimitiveTree]:
    """Yield the tree with the subtree at `start` replaced by each of its own that has the type."""
    if not tree[start].arity:
        return
    required = next(islice(required_types(tree, root_type), start, None))
    end = tree.searchSubtree(start).stop
    for inner in range(start + 1, end):
        if issubclass(tree[inner].ret, required):
            yield gp.PrimitiveTree(tree[:start] + tree[tree.searchSubtree(inner)] + tree[end:])
