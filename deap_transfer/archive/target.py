"""The run that trees are transferred to, and binding recorded trees to its primitive set."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
from deap import gp

from deap_transfer.archive.provenance import Origin, TransferLog
from deap_transfer.archive.ranking import Fitness
from deap_transfer.archive.records import Record
from deap_transfer.archive.renaming import resolve
from deap_transfer.errors import InputError, require_count, warn
from deap_transfer.trees import constants
from deap_transfer.trees.grammar import (
    Grammar,
    Node,
    Option,
    PrimitiveSets,
    as_sets,
    completable,
    constant_option,
)
from deap_transfer.trees.parsing import Renamed
from deap_transfer.trees.symbols import COMPILABLE_HEIGHT, Symbol, Tree, type_name
from deap_transfer.trees.walk import depths

REGROWN_HEIGHT = 2

Seed = Any  # a gp.PrimitiveTree, or a list of them for an ADF individual
Evaluator = Callable[[Sequence[Seed]], Sequence[Sequence[float]]]


class Target:
    """What a transfer method needs to know about the run that it seeds.

    Parameters
    ----------
    pset
        The primitive set, or a list of them for ADF individuals.
    type_
        The type that a tree must return. The default is the set's own.
    max_height
        The height limit. It never exceeds 190, since much taller trees do not compile.
    rename
        Maps a name in the source to a name in `pset`, or a terminal to an expression.
    evaluate
        Takes a list of trees and returns the fitness values of each.
    weights
        The fitness weights that go with `evaluate`.

    Attributes
    ----------
    parts
        A target for each tree of an individual: just this one, unless `pset` is a list.
        In that case the other attributes are those of the main tree.
    """

    def __init__(
        self,
        pset: PrimitiveSets,
        type_: type | None = None,
        *,
        max_height: int = 17,
        rename: Mapping[str, str] | None = None,
        evaluate: Evaluator | None = None,
        weights: Sequence[float] = (-1.0,),
    ) -> None:
        require_count("max_height", max_height, least=0)
        if not isinstance(rename, Mapping | None):
            raise InputError("rename must map old names to new ones, as in {'old': 'new'}")
        sets = as_sets(pset)
        self.pset = sets[0]
        self.type_ = self.pset.ret if type_ is None else type_
        self.max_height = min(max_height, COMPILABLE_HEIGHT)
        self.rename = {str(old): str(new) for old, new in (rename or {}).items()}
        self.evaluate = evaluate
        self.weights = tuple(weights)
        self.grammar = Grammar(self.pset)
        self.index = 0
        self.has_parts = isinstance(pset, list | tuple)
        self.parts = [self]
        if self.has_parts:
            self.parts = [Target(each, max_height=max_height) for each in sets]
        renamed = resolve(self.rename, [part.grammar for part in self.parts])
        self.renamed: Renamed = renamed[0]
        self.log = TransferLog()  # for the report of `init_population`
        for index, part in enumerate(self.parts):
            part.index, part.renamed = index, renamed[index]
            part.rename, part.log = self.rename, self.log
        self._source_trees = 1
        self.lost: dict[str, None] = {}
        self._choices: dict[Symbol, list[Option]] = {}
        self._twins: dict[Symbol, tuple[Node, type, tuple[type, ...]]] = {}
        if self.grammar.lowest(self.type_) > self.max_height:
            raise InputError(
                f"the primitive set {self.pset.name!r} has no tree of type "
                f"{type_name(self.type_)} within max_height={max_height}"
            )

    def __setstate__(self, state: dict[str, Any]) -> None:
        newer = {"log": TransferLog(), "_source_trees": 1, "_twins": {}}  # than the first release
        vars(self).update(newer | state)
        if "renamed" not in state:
            named = {old: self.grammar.named(new) for old, new in self.rename.items()}
            self.renamed = {old: options for old, options in named.items() if options}

    def slot(self, set_names: Sequence[str]) -> int | None:
        """Tell which tree of a source individual is meant for this set: by name, else by place."""
        self._source_trees = len(set_names)
        if self.index < len(set_names) and set_names[self.index] == self.pset.name:
            return self.index
        if self.pset.name in set_names:
            return set_names.index(self.pset.name)
        return self.index if self.index < len(set_names) else None

    def tree_of(self, record: Record) -> Tree | None:
        """Return the tree of a record that is meant for this set, if there is one."""
        slot = self.slot(record.set_names)
        return None if slot is None else record.trees[slot]

    def trees_of(self, records: Iterable[Record]) -> Iterator[Tree]:
        """Yield the tree of each record that is meant for this set."""
        return filter(None, map(self.tree_of, records))

    def look_up(self, symbols: Iterable[Symbol]) -> None:
        """Note which symbols are lost, so that `report` does not depend on what was drawn."""
        for symbol in set(symbols):
            self.choices(symbol)

    def choices(self, symbol: Symbol) -> list[Option]:
        """Return what a source symbol can become, the closest first. Note it if it is lost."""
        options = self._choices.get(symbol.generic)
        if options is None:
            options = self._choices[symbol.generic] = self._match(symbol.generic)
            if not options:
                self.lost[str(symbol.generic)[:60]] = None
        return options

    def _match(self, symbol: Symbol) -> list[Option]:
        kind = "terminal" if symbol.kind == "constant" else symbol.kind
        named = self.renamed.get(symbol.name) or self.grammar.by_name.get(symbol.name, [])
        options = [o for o in named if o.symbol.kind == kind and o.symbol.arity == symbol.arity]
        if symbol.name in self.renamed and not symbol.arity:
            options += [each for each in named if not each.args and each not in options]
        if kind == "ephemeral" and not options:
            options = [
                o for o in self.grammar.ephemerals if _alike(symbol.returns, o.symbol.returns)
            ]
        if symbol.kind == "constant":
            value = constants.read(symbol.name)
            options += [
                constant_option(symbol.name, type_)
                for type_ in self.grammar.types
                if constants.suits(value, type_) or type_name(type_) == symbol.returns
            ]
        signature = (symbol.args, symbol.returns)
        return sorted(options, key=lambda o: (o.symbol.args, o.symbol.returns) != signature)

    def accepts(self, tree: Tree, type_: type | None = None, room: int | None = None) -> bool:
        """Tell whether a tree is low enough, and is not known to return the wrong type."""
        room = self.max_height if room is None else room
        options = self.choices(tree[0])
        typed = not options or any(issubclass(each.ret, type_ or self.type_) for each in options)
        accepted = typed and self._height(tree, room) <= room
        if not accepted:
            self.log.dropped.add(tree)
        return accepted

    def _height(self, tree: Tree, room: int) -> float:
        """Return a tree's height once its terminals are renamed, or else a bound within `room`."""
        added = {n: o[0].height for n, o in self.renamed.items() if isinstance(o[0].node, list)}
        if added:
            return max(d + added.get(s.name, 0) for s, d in zip(tree, depths(tree), strict=True))
        return len(tree) if len(tree) <= room else tree.height

    def bind(
        self, tree: Tree, type_: type | None = None, room: int | None = None
    ) -> gp.PrimitiveTree:
        """Build a DEAP tree of this set from a recorded one.

        A subtree is regrown at random if the set lacks its root, if its type is wrong, or if it
        would pass the height limit. Nothing else draws a random number. `type_` and `room` stand
        in for the target's type and height limit when the tree is to go below a root.
        """
        type_, room = type_ or self.type_, self.max_height if room is None else room
        if unchanged := self._unchanged(tree, type_, room):
            return gp.PrimitiveTree(unchanged)
        choices = list(map(self.choices, tree))
        if max(map(len, choices)) > 1:
            preferred = completable(tree, choices)
            choices = [first + rest for first, rest in zip(preferred, choices, strict=True)]
        nodes: list[Node] = []
        pending = [(type_, room)]
        index = 0
        while pending:
            required, room = pending.pop()
            for option in choices[index]:
                if option.height <= room and issubclass(option.ret, required):
                    nodes += option.nodes(tree[index])
                    if option.args:
                        pending += [(arg, room - 1) for arg in reversed(option.args)]
                    elif tree[index].kind == "ephemeral" and tree[index].value is None:
                        self.lost[f"the values of {tree[index]}"[:60]] = None
                    index += 1
                    break
            else:
                if not any(issubclass(each.ret, required) for each in choices[index]):
                    self.lost[str(tree[index].generic)[:60]] = None
                self.log.repaired.add(tree)
                gone = tree.subtree(index)
                nodes += self.grammar.grow(required, min(gone.height, room, REGROWN_HEIGHT))
                index += len(gone)
        return gp.PrimitiveTree(nodes)

    def _unchanged(self, tree: Tree, type_: type, room: int) -> list[Node] | None:
        """Return the nodes of a tree that fits as it is. Most do, and this is many times faster."""
        nodes, pending, twins = [], [(type_, room)], self._twins
        for symbol in tree:
            required, room = pending.pop()
            if not (twin := twins.get(symbol) or self._twin(symbol)):
                return None
            node, ret, args = twin
            if room < 0 or not (ret is required or issubclass(ret, required)):
                return None
            nodes.append(node)
            for arg in args:
                pending.append((arg, room - 1))
        return nodes

    def _twin(self, symbol: Symbol) -> tuple[Node, type, tuple[type, ...]] | None:
        """Return the set's node for this very symbol, its type, and its arguments', last first."""
        option = next(iter(self.choices(symbol)), None)
        if option is None or option.symbol is not symbol.generic or isinstance(option.node, list):
            return None
        if symbol.kind == "ephemeral" and (
            symbol.value is None or not option.holds(constants.read(symbol.value), symbol.returns)
        ):
            return None
        twin = option.make(symbol), option.ret, option.args[::-1]
        if symbol.kind in ("function", "terminal"):  # a user may alter a constant in place
            self._twins[symbol] = twin
        return twin

    def bind_record(self, record: Record) -> Seed:
        """Bind a whole individual, so that a main tree stays with its own ADFs."""
        pairs = ((part, part.tree_of(record)) for part in self.parts)
        seed = self.join([part.bind(tree) if tree else part.grow() for part, tree in pairs])
        return self._credit(seed, Origin.of(record))

    def bind_records(self, records: Iterable[Record], count: int) -> Iterator[Seed]:
        """Bind the first `count` individuals whose trees are all accepted."""
        return map(self.bind_record, islice(filter(self.accepts_record, records), count))

    def accepts_record(self, record: Record) -> bool:
        """Tell whether every tree of an individual is accepted."""
        return all(part.accepts(tree) for part in self.parts for tree in part.trees_of([record]))

    def join(self, trees: Sequence[Any]) -> Seed:
        """Turn a tree for each part into what a method yields."""
        return list(trees) if self.has_parts else trees[0]

    def split(self, seed: Seed) -> list[Any]:
        """Turn what a method yields into a tree for each part."""
        return list(seed) if self.has_parts else [seed]

    def _credit(self, seed: Seed, origin: Origin) -> Seed:
        """Note where a seed came from, if a report is wanted, and return the seed."""
        if self.log.origins is not None:
            self.log.origins.setdefault(self.key(seed), origin)
        return seed

    def _checked(self, individual: Any) -> Any:
        """Return an individual of the user's class, unless that class does not suit the sets."""
        is_tree = isinstance(individual, gp.PrimitiveTree)
        if self.has_parts and is_tree:
            raise InputError("this class holds one tree, so pass one primitive set, not a list")
        if self._source_trees > 1 and not self.has_parts and not is_tree:
            raise InputError(
                f"the source's individuals hold {self._source_trees} trees and this class is no "
                "tree, so pass a list with the primitive set of each, such as [pset, pset]"
            )
        return individual

    def key(self, seed: Seed) -> tuple[str, ...]:
        """Return a value that equal trees share."""
        return tuple(map(str, self.split(seed)))

    def require_evaluator(self, method: str) -> None:
        """Refuse to go on without an evaluator, in the name of the method that needs it."""
        if self.evaluate is None:
            raise InputError(f"{method} needs an evaluator; pass evaluate=toolbox.evaluate")

    def fitness_of(self, seeds: Sequence[Seed]) -> list[Fitness]:
        """Score trees on the target in one call to the evaluator, equal trees once."""
        keys = list(map(self.key, seeds))
        distinct = dict(zip(keys, seeds, strict=True))
        scores = list(self.evaluate(list(distinct.values()))) if self.evaluate and seeds else []
        self.log.evaluations += len(scores)
        fitness = [tuple(np.asarray(score, float).ravel().tolist()) for score in scores]
        if [len(each) for each in fitness] != [len(self.weights)] * len(distinct):
            raise InputError(f"the evaluator must return {len(self.weights)} value(s) a tree")
        by_key = dict(zip(distinct, fitness, strict=True))
        return [by_key[key] for key in keys]

    def grow(self, max_height: int = 4, **options: Any) -> gp.PrimitiveTree:
        """Return a random tree, by ramped half-and-half from height 1."""
        height = min(random.randint(min(1, max_height), max_height), self.max_height)
        full = random.random() < 0.5
        return gp.PrimitiveTree(self.grammar.grow(self.type_, height, full=full, **options))

    def _all_lost(self) -> list[str]:
        return sorted({name for part in self.parts for name in part.lost})

    def report(self) -> None:
        """Warn once of the symbols that were lost so far. Raise if nothing else was found."""
        if not (lost := self._all_lost()):
            return
        names = ", ".join(lost[:50]) + (f" and {len(lost) - 50} more" if len(lost) > 50 else "")
        advice = "if they have other names there, pass rename={'old': 'new'} in Python"
        matches = (pair for part in self.parts for pair in part._choices.items())
        if not any(o and (s.kind != "ephemeral" or s.name == o[0].symbol.name) for s, o in matches):
            raise InputError(
                f"nothing can be transferred: the target's primitive set lacks {names}; {advice}"
            )
        warn(
            f"the target's primitive set has no match for {names}, so other symbols take "
            f"their place; {advice}",
            stacklevel=3,
        )


def _alike(source_type: str, target_type: str) -> bool:
    """Tell whether the constants of one type may serve as those of another."""
    types = (source_type, target_type)
    return source_type == target_type or "object" in types or types == ("int", "float")
