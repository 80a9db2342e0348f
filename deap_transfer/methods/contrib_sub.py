"""ContribSub: the subtrees that good trees can least do without."""

from __future__ import annotations

import math
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from deap import gp

from deap_transfer.archive.ranking import Fitness, best_first
from deap_transfer.archive.records import without_repeats
from deap_transfer.archive.target import Seed, Target
from deap_transfer.errors import TransferWarning, require_count
from deap_transfer.methods.base import Source, better_half, side_by_side
from deap_transfer.methods.seeds import adopt
from deap_transfer.trees.grammar import Node, constant_option
from deap_transfer.trees.symbols import COMPILABLE_HEIGHT

_RUIN = 1e100  # the loss of a tree that is left with no finite fitness


@dataclass
class _Subtree:
    nodes: gp.PrimitiveTree
    losses: list[np.ndarray] = field(default_factory=list)


class _Trial(NamedTuple):
    subtree: _Subtree
    source: int  # the index of the individual that it was taken from
    without: Seed


class ContribSub:
    """Rank subtrees by the fitness that their trees lose when the constant 1 replaces them.

    After Ardeh, Mei and Zhang. Losses are summed over every occurrence, so frequent subtrees
    gain too. It needs an evaluator, which it calls about once for each node of the sample.
    Where 1 has the wrong type, or makes the evaluator fail, no loss is counted.

    Parameters
    ----------
    archive
        The source run, or a list of them.
    sample_size
        The most distinct trees to take apart, from the better half of the final generation.
    """

    fraction = 0.5

    def __init__(self, archive: Source, sample_size: int = 50) -> None:
        require_count("sample_size", sample_size)
        records = better_half(archive)
        copies = Counter(record.trees for record in records)
        self._records = without_repeats(records)[:sample_size]
        self._copies = [copies[record.trees] for record in self._records]

    def __call__(self, target: Target, count: int) -> Iterator[Seed]:
        """Yield up to `count` subtrees for `target`, the most valuable first."""
        target.require_evaluator("ContribSub")
        # The trees are only taken apart, so the target's height limit is not theirs.
        individuals = [
            [
                part.bind(tree, part.pset.ret, COMPILABLE_HEIGHT) if tree else part.grow()
                for part in target.parts
                for tree in [part.tree_of(record)]
            ]
            for record in self._records
        ]
        subtrees: list[dict[str, _Subtree]] = [{} for _ in target.parts]
        trials = [
            _Trial(subtree, source, target.join([*trees[:slot], altered, *trees[slot + 1 :]]))
            for source, trees in enumerate(individuals)
            for slot, part in enumerate(target.parts)
            for subtree, altered in _take_apart(trees[slot], part, subtrees[slot])
        ]
        self._measure(target, list(map(target.join, individuals)), trials)
        ranked = [
            _ranked(list(s.values()), p, target)
            for s, p in zip(subtrees, target.parts, strict=True)
        ]
        return side_by_side(target, ranked, count)

    def _measure(self, target: Target, whole: list[Seed], trials: list[_Trial]) -> None:
        seeds = whole + [trial.without for trial in trials]
        try:
            scores = target.fitness_of(seeds)  # in one call, so that all see the same samples
        except Exception:
            scores = target.fitness_of(whole) + [_try(target, each.without) for each in trials]
        measured = False
        for trial, after in zip(trials, scores[len(whole) :], strict=True):
            before = scores[trial.source]
            if after and all(map(math.isfinite, before)):
                loss = np.subtract(before, after) * np.sign(target.weights)
                loss = np.nan_to_num(loss, nan=_RUIN).clip(-_RUIN, _RUIN)
                trial.subtree.losses.append(self._copies[trial.source] * loss)
                measured = True
        if not measured:
            warnings.warn(
                "ContribSub could not score any tree with the constant 1 in it, so it hands over "
                "the subtrees of the best trees in their order",
                TransferWarning,
                stacklevel=2,
            )


def _try(target: Target, seed: Seed) -> Fitness:
    try:
        return target.fitness_of([seed])[0]
    except Exception:  # the user's primitives were not written for a 1 in this place
        return ()


def _take_apart(
    tree: gp.PrimitiveTree, target: Target, found: dict[str, _Subtree]
) -> Iterator[tuple[_Subtree, gp.PrimitiveTree]]:
    """Add the subtrees that suit `target` to `found`. Yield each with the tree that lacks it."""
    pending = [target.pset.ret]
    for start, node in enumerate(tree):
        one = _one(pending.pop())
        pending += reversed(node.args) if node.arity else ()
        span = tree.searchSubtree(start)
        nodes = gp.PrimitiveTree(tree[span])
        if issubclass(node.ret, target.type_) and nodes.height <= target.max_height:
            subtree = found.setdefault(str(nodes), _Subtree(nodes))
            if one is not None:
                yield subtree, gp.PrimitiveTree([*tree[:start], one, *tree[span.stop :]])


def _one(type_: type) -> Node | None:
    for kind, text in ((bool, "True"), (float, "1.0"), (int, "1")):
        if issubclass(type_, kind) or (kind is int and issubclass(int, type_)):
            return constant_option(text, type_).make()
    return None


def _ranked(subtrees: list[_Subtree], part: Target, target: Target) -> Iterator[gp.PrimitiveTree]:
    totals = [tuple(np.sum(each.losses, axis=0)) if each.losses else () for each in subtrees]
    order = best_first(totals, np.abs(target.weights).tolist())
    return (adopt(subtrees[index].nodes, part) for index in order)
