"""The counts behind a probabilistic prototype tree, and sampling from them."""

from __future__ import annotations

import math
import random
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import NamedTuple

from deap import gp

from deap_transfer.archive import Symbol, Target, Tree
from deap_transfer.archive.grammar import Node, Option
from deap_transfer.archive.records import Vocabulary
from deap_transfer.archive.trees import type_name

Path = tuple[int, ...]


@dataclass(frozen=True)
class Estimator:
    """How counts become probabilities. The defaults are the paper's; `PPT` explains the rest."""

    smoothing: float = 0.0
    condition_on_parent: bool = False
    keep_constants: bool = False


class Context(NamedTuple):
    """What is known on reaching a position. None stands for anything."""

    required: str | None = None
    parent: str | None = None

    def matches(self, given: Context) -> bool:
        """Tell whether this agrees with all that `given` specifies."""
        return given.required in (None, self.required) and given.parent in (None, self.parent)


class Prototype:
    """How often each symbol stood at each position, and in what context.

    Positions are numbered as they are first met, with the root as 0, so only those that occur
    take any room. None is a position that no tree reached.
    """

    def __init__(self, trees: Iterable[Tree], vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self._seen: list[Counter[tuple[Context, Symbol]]] = [Counter()]
        self._children: list[list[int]] = [[]]
        for tree, copies in Counter(trees).items():
            self._add(tree, copies)

    def _add(self, tree: Tree, copies: int) -> None:
        pending = [(0, Context(self.vocabulary.returns))]
        for symbol in tree:
            position, context = pending.pop()
            self._seen[position][context, symbol] += copies
            children = self._children[position]
            while len(children) < symbol.arity:
                children.append(len(self._seen))
                self._seen.append(Counter())
                self._children.append([])
            for index in reversed(range(symbol.arity)):
                pending.append((children[index], Context(symbol.args[index], symbol.name)))

    def child(self, position: int | None, index: int) -> int | None:
        """Return the position of a child."""
        children = [] if position is None else self._children[position]
        return children[index] if 0 <= index < len(children) else None

    def find(self, path: Sequence[int]) -> int | None:
        """Return the position at the end of a path of child indices."""
        position: int | None = 0
        for index in path:
            position = self.child(position, index)
        return position

    def paths(self) -> Iterator[Path]:
        """Yield the path of every position, in prefix order."""
        pending: list[tuple[Path, int]] = [((), 0)]
        while pending:
            path, position = pending.pop()
            yield path
            pending += [((*path, i), c) for i, c in enumerate(self._children[position])][::-1]

    def counts(self, position: int | None, given: Context) -> Counter[Symbol]:
        """Count the symbols that stood at a position in a context."""
        counts: Counter[Symbol] = Counter()
        if position is not None:
            for (context, symbol), count in self._seen[position].items():
                if context.matches(given):
                    counts[symbol] += count
        return counts

    def totals(self) -> Counter[Symbol]:
        """Count the symbols at all positions together."""
        totals: Counter[Symbol] = Counter()
        for (_, symbol), count in chain.from_iterable(seen.items() for seen in self._seen):
            totals[symbol] += count
        return totals

    def leaves(self) -> Counter[Symbol]:
        """Count the leaves at all positions together."""
        return Counter({symbol: n for symbol, n in self.totals().items() if not symbol.arity})

    def weights(
        self, position: int | None, given: Context, smoothing: float
    ) -> dict[Symbol, float]:
        """Return the smoothed counts, with all values of an ephemeral as one symbol."""
        weights: dict[Symbol, float] = defaultdict(float)
        for symbol, count in self.counts(position, given).items():
            weights[symbol.generic] += count
        if position is not None and weights and smoothing:
            seen = (context.required for context, _ in self._seen[position])
            types = dict.fromkeys([given.required] if given.required else seen)
            allowed = (self.vocabulary.symbols.get(name or "", ()) for name in types)
            for symbol in dict.fromkeys(chain.from_iterable(allowed)):
                weights[symbol] += smoothing
        return weights

    def log_probability(self, tree: Tree, estimator: Estimator) -> float:
        """Return the log of the chance that a `Sampler` of the source's own set draws `tree`."""
        total = 0.0
        pending: list[tuple[int | None, Context]] = [(0, Context(self.vocabulary.returns))]
        for symbol in tree:
            position, context = pending.pop()
            weights = self._backed_off(position, context, estimator.smoothing)
            weight = weights.get(symbol.generic)
            if not weight:
                return -math.inf
            total += math.log(weight / sum(weights.values()))
            parent = symbol.name if estimator.condition_on_parent else None
            below = [
                (self.child(position, i), Context(t, parent)) for i, t in enumerate(symbol.args)
            ]
            pending += reversed(below)
        return total

    def _backed_off(
        self, position: int | None, context: Context, smoothing: float
    ) -> Mapping[Symbol, float]:
        """Fall back on less specific counts, step by step as `Sampler` does."""
        for given in (context, Context(context.required)):
            if weights := self.weights(position, given, smoothing):
                return weights
        allowed = self.vocabulary.symbols.get(context.required or "", ())
        if counts := self.weights(position, Context(), 0):
            return {symbol: counts.get(symbol, 0) + smoothing for symbol in allowed}
        leaves = Counter(symbol.generic for symbol in self.leaves().elements())
        return {symbol: leaves[symbol] for symbol in allowed if leaves[symbol]} or {
            symbol: 1.0 for symbol in allowed if not symbol.arity
        }

    def __len__(self) -> int:
        return len(self._seen)


# A place to fill: position, context, the target's required type, and the height left.
_Place = tuple[int | None, Context, type, int]


class _Choice(NamedTuple):
    option: Option
    source: Symbol | None  # what was learned, if the option came from the counts
    below: tuple[_Place, ...]


class Sampler:
    """Draws trees of one target's primitive set from a prototype."""

    def __init__(self, prototype: Prototype, estimator: Estimator, target: Target) -> None:
        self._prototype, self._estimator, self._target = prototype, estimator, target
        self._leaves = prototype.leaves()
        target.look_up(prototype.totals())
        self._tables: dict[_Place, tuple[list[_Choice], list[float]]] = {}
        self._entries: dict[type, list[int]] = {}

    def draw(self, type_: type, room: int, path: Path = ()) -> list[Node]:
        """Draw a subtree for the position at `path`, in prefix order."""
        position = self._prototype.find(path) if path else self._entry(type_)
        pending: list[_Place] = [(position, Context(type_name(type_)), type_, room)]
        nodes, tables, keep_constants = [], self._tables, self._estimator.keep_constants
        while pending:
            place = pending.pop()
            choices, bounds = tables.get(place) or tables.setdefault(place, self._table(place))
            index = bisect(bounds, random.random() * bounds[-1], 0, len(bounds) - 1)
            option, source, below = choices[index]
            nodes.append(option.make(source if keep_constants else None))
            pending += below
        return nodes

    def mutate(self, individual: gp.PrimitiveTree) -> tuple[gp.PrimitiveTree]:
        """Draw the subtree at a random node again, from that node's own position."""
        index = random.randrange(len(individual))
        paths: list[Path] = [()]
        for node in individual[:index]:
            path = paths.pop()
            paths += [(*path, child) for child in reversed(range(node.arity))]
        type_ = individual[index].ret if index else self._target.type_
        room = max(self._target.max_height - len(paths[-1]), self._target.grammar.lowest(type_))
        individual[individual.searchSubtree(index)] = self.draw(type_, int(room), paths[-1])
        return (individual,)

    def _entry(self, type_: type) -> int:
        """Start at the root, unless mutation asks for a type that only stood lower down."""
        if type_ is self._target.pset.ret:
            return 0
        if type_ not in self._entries:
            counts = (self._prototype.counts(p, Context()) for p in range(len(self._prototype)))
            self._entries[type_] = [
                position
                for position, each in enumerate(counts)
                if self._bound(each, type_, math.inf)
            ]
        entries = self._entries[type_]
        return 0 if not entries or entries[0] == 0 else random.choice(entries)

    def _table(self, place: _Place) -> tuple[list[_Choice], list[float]]:
        position, _, _, room = place
        weights = self._weights(place)
        choices = []
        for option, source in weights:
            known = source or option.symbol
            parent = known.name if self._estimator.condition_on_parent else None
            below = [
                (self._prototype.child(position, i), Context(known.args[i], parent), arg, room - 1)
                for i, arg in enumerate(option.args)
            ]
            choices.append(_Choice(option, source, tuple(reversed(below))))
        return choices, list(accumulate(weights.values()))

    def _weights(self, place: _Place) -> dict[tuple[Option, Symbol | None], float]:
        """Weigh the options for a place by the most specific evidence that leaves any."""
        position, context, type_, room = place
        target = self._target
        fitting = [each for each in target.grammar.giving(type_) if each.height <= room]
        smoothing = self._estimator.smoothing
        for given in dict.fromkeys([context, Context(context.required), Context()]):
            counts = self._prototype.counts(position, given)
            weights = self._bound(counts, type_, room)
            if counts and smoothing:
                weights |= {(option, None): smoothing for option in fitting}
            if weights:
                return weights
        # The target lacks all that stood here. A stand-in keeps what was learned further down.
        arities = {symbol.arity for symbol in counts if not target.choices(symbol)}
        if stand_ins := [option for option in fitting if len(option.args) in arities]:
            return {(option, None): 1.0 for option in stand_ins}
        # At the height limit, or beyond the learned positions: end the branch.
        lowest = target.grammar.lowest(type_)
        return self._bound(self._leaves, type_, 0) or {
            (option, None): 1.0 for option in fitting if option.height == lowest
        }

    def _bound(
        self, counts: Counter[Symbol], type_: type, room: float
    ) -> dict[tuple[Option, Symbol | None], float]:
        weights: dict[tuple[Option, Symbol | None], float] = {}
        for symbol, count in counts.items():
            for option in self._target.choices(symbol):
                if option.height <= room and issubclass(option.ret, type_):
                    key = (option, symbol if self._estimator.keep_constants else symbol.generic)
                    weights[key] = weights.get(key, 0) + count
                    break
        return weights
