"""The counts behind a probabilistic prototype tree."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

from deap_transfer.archive import Symbol, Tree
from deap_transfer.trees.symbols import Vocabulary
from deap_transfer.trees.walk import Path, descend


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


class Prototype:
    """How often each symbol stood at each position, and in what context.

    Positions are numbered as they are first met, with the root as 0, so only those that occur
    take any room. None is a position that no tree reached.
    """

    def __init__(self, trees: Iterable[Tree], vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self._seen: list[dict[tuple[Context, Symbol], int]] = [defaultdict(int)]
        self._children: list[list[int]] = [[]]
        below: dict[Symbol, list[Context]] = {}
        for tree, copies in Counter(trees).items():
            positions, contexts = [0], [Context(vocabulary.returns)]
            for symbol in tree:
                position = positions.pop()
                self._seen[position][contexts.pop(), symbol] += copies
                if symbol.arity:
                    if symbol not in below:
                        below[symbol] = [Context(arg, symbol.name) for arg in symbol.args][::-1]
                    positions += self._make_children(position, symbol.arity)[::-1]
                    contexts += below[symbol]

    def _make_children(self, position: int, count: int) -> list[int]:
        children = self._children[position]
        while len(children) < count:
            children.append(len(self._seen))
            self._seen.append(defaultdict(int))
            self._children.append([])
        return children[:count]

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

    def counts(self, position: int | None, given: Context) -> dict[Symbol, int]:
        """Count the symbols that stood at a position in a context."""
        counts: dict[Symbol, int] = defaultdict(int)
        if position is not None:
            for ((required, parent), symbol), count in self._seen[position].items():
                if given.required in (None, required) and given.parent in (None, parent):
                    counts[symbol] += count
        return counts

    def totals(self) -> dict[Symbol, int]:
        """Count the symbols at all positions together."""
        totals: dict[Symbol, int] = defaultdict(int)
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

        def below(symbol: Symbol, place: tuple[int | None, Context]) -> list[Any]:
            parent = symbol.name if estimator.condition_on_parent else None
            types = enumerate(symbol.args)
            return [(self.child(place[0], i), Context(type_, parent)) for i, type_ in types]

        total = 0.0
        places = descend(tree, (0, Context(self.vocabulary.returns)), below)
        for symbol, (position, context) in zip(tree, places, strict=True):
            weights = self._backed_off(position, context, estimator.smoothing)
            if not (weight := weights.get(symbol.generic)):
                return -math.inf
            total += math.log(weight / sum(weights.values()))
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
