"""Removing the parts of a tree that do nothing, judged by what the set's functions really do.

A name proves nothing: ``sub(x, x)`` is NaN for an infinite ``x``, and a protected ``div(x, x)``
need not be 1. So each node's function is tried on awkward values. If it always returns one of
its arguments, or always the same constant, that replaces it.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterable, Sequence
from itertools import product
from typing import Any

from deap_transfer.archive import Symbol, Target, Tree
from deap_transfer.trees import constants
from deap_transfer.trees.grammar import Option
from deap_transfer.trees.randomness import seeded
from deap_transfer.trees.walk import fold

_INTEGERS = (0, 1, -1, 2, -3, 7, 100)
_EXTREMES = (1e-12, -1e-300, 1e6, 1e300, math.inf, -math.inf, math.nan)
_FLOATS = (0.0, 1.0, -1.0, 0.3, -2.5, 7.0, *_EXTREMES)
_PROBES: dict[type, Sequence[Any]] = {bool: (False, True), int: _INTEGERS, float: _FLOATS}
_MOST_VARIABLES = 2


def simplified(trees: Iterable[Tree], target: Target, adfs: Iterable[str] = ()) -> list[Tree]:
    """Simplify trees with the functions of the target's set. Calls of `adfs` are left alone."""
    simplifier = _Simplifier(target, set(adfs))
    with seeded(0), warnings.catch_warnings(action="ignore"):  # a user's primitive may draw
        return [fold(tree, simplifier.join) for tree in trees]


# What a function is applied to: the index of a variable, or a constant's text.
_Arguments = tuple[int | str, ...]


class _Simplifier:
    def __init__(self, target: Target, adfs: set[str]) -> None:
        self._target, self._adfs = target, adfs
        self._outcomes: dict[tuple[tuple[Symbol, ...], _Arguments], int | str | None] = {}

    def join(self, symbol: Symbol, children: list[Tree]) -> Tree:
        """Return the simplest tree for a symbol above children that are already simplified."""
        return (children and self._replacement(symbol, children)) or Tree(sum(children, (symbol,)))

    def _replacement(self, symbol: Symbol, children: list[Tree]) -> Tree | None:
        if symbol.arity == 1 and children[0][0].arity == 1:  # such as neg(neg(x))
            inner = children[0].subtree(1)
            undone = self._outcome((symbol, children[0][0]), (0,)) == 0
            if undone and inner[0].returns == symbol.returns:
                return inner
        texts = [self._constant_in(child) for child in children]
        variables = list(dict.fromkeys(c for c, t in zip(children, texts, strict=True) if not t))
        arguments = tuple(t or variables.index(c) for c, t in zip(children, texts, strict=True))
        outcome = self._outcome((symbol,), arguments) if len(variables) <= _MOST_VARIABLES else None
        if isinstance(outcome, int):
            return variables[outcome] if variables[outcome][0].returns == symbol.returns else None
        if outcome is None:
            return None
        for leaf, *_ in children:
            if leaf.kind == "ephemeral" and leaf.returns == symbol.returns:
                return Tree([Symbol("ephemeral", leaf.name, leaf.returns, (), outcome)])
        in_set = outcome in self._target.grammar.by_name
        return Tree([Symbol("terminal" if in_set else "constant", outcome, symbol.returns)])

    def _constant_in(self, tree: Tree) -> str | None:
        leaf = tree[0]
        text = leaf.value if leaf.kind == "ephemeral" else leaf.name
        if leaf.arity or text is None or (text.isidentifier() and text not in ("True", "False")):
            return None
        return text if constants.is_constant(text) else None

    def _outcome(self, symbols: tuple[Symbol, ...], arguments: _Arguments) -> int | str | None:
        """Return the variable or the constant that nested functions always give, if any."""
        if (symbols, arguments) not in self._outcomes:
            self._outcomes[symbols, arguments] = self._probe(symbols, arguments)
        return self._outcomes[symbols, arguments]

    def _probe(self, symbols: tuple[Symbol, ...], arguments: _Arguments) -> int | str | None:
        options: list[Option] = [o for symbol in symbols for o in self._target.choices(symbol)[:1]]
        names, context = [option.symbol.name for option in options], self._target.pset.context
        if len(names) < len(symbols) or any(n in self._adfs or n not in context for n in names):
            return None
        functions = [context[name] for name in reversed(names)]
        # An untyped set is taken to hold floats, unless its functions refuse them.
        for untyped in (float, int):
            types = [untyped if arg is object else arg for arg in options[-1].args]
            try:
                return _constant_outcome(functions, arguments, types)
            except TypeError:
                continue
            except Exception:  # a function that can fail must stay
                return None
        return None


def _constant_outcome(
    functions: list[Callable[..., Any]], arguments: _Arguments, types: list[type]
) -> int | str | None:
    fixed = {item: constants.read(item) for item in arguments if isinstance(item, str)}
    numbers = [value for value in fixed.values() if type(value) in (int, float)]
    variables = {item: t for item, t in zip(arguments, types, strict=True) if isinstance(item, int)}
    if not all(type_ in _PROBES for type_ in variables.values()):
        return None
    # A comparison with a constant changes its answer at that constant.
    near = [value + step for value in numbers for step in (-1, 0, 1)]
    rows = 2 * list(product(*([*_PROBES[t], *map(t, near)] for t in variables.values())))
    results = []
    for row in rows:
        result = functions[0](*(fixed[i] if isinstance(i, str) else row[i] for i in arguments))
        for outer in functions[1:]:
            result = outer(result)
        results.append(constants.plain(result))
    if not all(type(result) in _PROBES for result in results):
        return None
    for variable in variables:
        if all(_same(result, row[variable]) for result, row in zip(results, rows, strict=True)):
            return variable
    return constants.spell(results[0]) if all(_same(r, results[0]) for r in results) else None


def _same(one: float, other: float) -> bool:
    return one == other or (one != one and other != other)
