"""The source's best trees, as the building blocks of `Graft` and `Auto`."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple, TypeVar

from deap_transfer.archive import Archive, Record, Symbol, Target, Tree
from deap_transfer.archive.provenance import Origin
from deap_transfer.archive.ranking import total_loss
from deap_transfer.archive.records import best_of, without_repeats
from deap_transfer.methods.base import Method, Source, archives_of, in_turns, require_method
from deap_transfer.methods.editing import Editor, Nodes
from deap_transfer.methods.seeds import seeds_from
from deap_transfer.trees.symbols import COMPILABLE_HEIGHT

T = TypeVar("T")
_MOST_RECORDS = 300


class Lineage(NamedTuple):
    """An individual in the target's symbols, and where it came from."""

    trees: tuple[Nodes, ...]
    origin: Origin


class Donors:
    """The individuals of some archives or of another method, best first."""

    def __init__(self, source: Source | Method) -> None:
        self._method: Method | None = None
        self._records: list[Record] = []
        if callable(source):
            self._method = require_method(source)
        else:
            self._records = in_turns(map(_leading, archives_of(source, pareto=False)))

    def __call__(self, target: Target, count: int) -> list[Lineage]:
        """Return the first `count` for a target. A tree may be too tall, or of another type."""
        if self._method is not None:
            return list(self._of_method(self._method, target, count))
        records = self._records[:count]
        columns = [_bound([part.tree_of(each) for each in records], part) for part in target.parts]
        return list(map(Lineage, zip(*columns, strict=True), map(Origin.of, records)))

    @staticmethod
    def _of_method(method: Method, target: Target, count: int) -> Iterator[Lineage]:
        """Ask a method for trees of any height. What it loses or drops is noted in `target`."""
        sets = target.join([part.pset for part in target.parts])
        roomy = Target(sets, max_height=COMPILABLE_HEIGHT, rename=target.rename)
        roomy.evaluate, roomy.weights = target.evaluate, target.weights
        for part, own in zip(roomy.parts, target.parts, strict=True):
            part.lost, part._choices, part.log = own.lost, own._choices, own.log
        roomy.log = target.log
        for seed in list(seeds_from(method, roomy, count)):
            text = "; ".join(roomy.key(seed))
            yield Lineage(tuple(map(list, roomy.split(seed))), Origin.of(text))


def spread_ties(ranked: Sequence[T], fitnesses: Sequence[Hashable]) -> list[T]:
    """Move items down a ranking if a better placed one has their fitness: most are near copies.

    The n-th item with the k-th best fitness is sorted to the place ``k * n**3``.
    """
    levels: dict[Hashable, int] = {}
    copies: Counter[Hashable] = Counter()
    places = []
    for fitness in fitnesses:
        copies[fitness] += 1
        places.append(levels.setdefault(fitness, len(levels) + 1) * copies[fitness] ** 3)
    return [ranked[index] for index in sorted(range(len(ranked)), key=places.__getitem__)]


def _leading(archive: Archive) -> list[Record]:
    """Take turns between the whole run's best trees and the final generation's.

    The final generation may have lost the best tree. But where samples change between generations,
    the best fitness of the run may be only luck.
    """
    generations = list(archive.generations)
    if archive._is_misranked():  # Then rank by the weighted sum.
        generations = [
            replace(each, keys=tuple(total_loss(f, each.weights) for f in each.fitnesses))
            for each in generations
        ]
    rankings = []
    for pool in (generations, generations[-1:]):
        best = best_of(pool, _MOST_RECORDS)
        values: Sequence[Hashable] = best.keys or best.fitnesses
        # Of equally good trees the smallest leads.
        order = sorted(range(len(best)), key=lambda i: (values.index(values[i]), len(best[i].tree)))
        rankings.append(spread_ties([best[i] for i in order], [values[i] for i in order]))
    return without_repeats(in_turns(rankings))


def _bound(trees: list[Tree | None], target: Target) -> list[Nodes]:
    """Bind trees whole. A variable that the target lacks becomes the same unused one throughout."""
    symbols = dict.fromkeys(chain.from_iterable(filter(None, trees)))
    matched = {option for symbol in symbols for option in target.choices(symbol)}
    variables = Editor(target).variables
    # A source that shares only constants with the target is refused, so it gets no stand-ins.
    related = any(each.symbol.kind != "ephemeral" for each in matched)
    spare = [each for each in variables if related and each not in matched]
    stand_ins: dict[Symbol, Symbol] = {}
    for symbol in sorted(symbols, key=lambda symbol: (len(symbol.name), symbol.name)):
        if symbol.kind == "terminal" and symbol.name.isidentifier() and not target.choices(symbol):
            fitting = [each for each in spare if each.symbol.returns == symbol.returns]
            if fitting:
                stand_ins[symbol] = fitting[0].symbol
                spare.remove(fitting[0])

    def bind(tree: Tree) -> Nodes:
        if not stand_ins.keys().isdisjoint(tree):
            tree = Tree(stand_ins.get(symbol, symbol) for symbol in tree)
            target.log.repaired.add(tree)
        roots = [each for each in target.choices(tree[0]) if each.height < math.inf]
        fits = not roots or any(issubclass(each.ret, target.type_) for each in roots)
        return list(target.bind(tree, target.type_ if fits else roots[0].ret, COMPILABLE_HEIGHT))

    return [bind(tree) if tree else list(target.grow()) for tree in trees]
