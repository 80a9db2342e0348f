"""Removing the parts of a tree that do nothing, judged by what the set's functions really do.

A name proves nothing: ``sub(x, x)`` is NaN for an infinite ``x``, and a protected ``div(x, x)``
need not be 1. So each node's function is tried on awkward values. If it always returns one of
its arguments, or always the same constant, that replaces it.
"""

from __future__ import annotations

import math
import random
import warnings
from collections.abc import Callable, Iterable, Sequence
from itertools import product
from typing import Any

from deap_transfer.archive import Symbol, Target, Tree
from deap_transfer.trees import constants
from deap_transfer.trees.grammar import Option

_INTEGERS = (0, 1, -1, 2, -3, 7, 100)
_FLOATS = (
    0.0,
    1.0,
    -1.0,
    0.3,
    -2.5,
    7.0,
    1e-12,
    -1e-300,
    1e6,
    1e300,
    math.inf,
    -math.inf,
    math.nan,
)
_PROBES: dict[type, Sequence[Any]] = {bool: (False, True), int: _INTEGERS, float: _FLOATS}
_MOST_VARIABLES = 2


def simplified(trees: Iterable[Tree], target: Target, adfs: Iterable[str] = ()) -> list[Tree]:
    """Simplify trees with the functions of the target's set. Calls of `adfs` are left alone."""
    simplifier = _Simplifier(target, set(adfs))
    state = random.getstate()  # a user's primitive may draw
    try:
        with warnings.catch_warnings(action="ignore"):
            return [simplifier.tree(tree) for tree in trees]
    finally:
        random.setstate(state)


# What a function is applied to: the index of a variable, or a constant's text.
_Shape = tuple[int | str, ...]


class _Simplifier:
    def __init__(self, target: Target, adfs: set[str]) -> None:
        self._target, self._adfs = target, adfs
        self._verdicts: dict[tuple[tuple[Symbol, ...], _Shape], int | str | None] = {}

    def tree(self, tree: Tree) -> Tree:
        done: list[Tree] = []
        for symbol in reversed(tree):
            children = [done.pop() for _ in range(symbol.arity)]
            whole = Tree(sum(children, (symbol,)))
            done.append((children and self._replacement(symbol, children)) or whole)
        return done[0]

    def _replacement(self, symbol: Symbol, children: list[Tree]) -> Tree | None:
        if symbol.arity == 1 and children[0][0].arity == 1:  # such as neg(neg(x))
            inner = children[0].subtree(1)
            undone = self._verdict((symbol, children[0][0]), (0,)) == 0
            if undone and inner[0].returns == symbol.returns:
                return inner
        texts = [self._constant_in(child) for child in children]
        variables = list(dict.fromkeys(c for c, t in zip(children, texts, strict=True) if not t))
        shape = tuple(t or variables.index(c) for c, t in zip(children, texts, strict=True))
        verdict = self._verdict((symbol,), shape) if len(variables) <= _MOST_VARIABLES else None
        if isinstance(verdict, int):
            return variables[verdict] if variables[verdict][0].returns == symbol.returns else None
        if verdict is None:
            return None
        for leaf, *_ in children:
            if leaf.kind == "ephemeral" and leaf.returns == symbol.returns:
                return Tree([Symbol("ephemeral", leaf.name, leaf.returns, (), verdict)])
        in_set = verdict in self._target.grammar.by_name
        return Tree([Symbol("terminal" if in_set else "constant", verdict, symbol.returns)])

    def _constant_in(self, tree: Tree) -> str | None:
        leaf = tree[0]
        text = leaf.value if leaf.kind == "ephemeral" else leaf.name
        if leaf.arity or text is None or (text.isidentifier() and text not in ("True", "False")):
            return None
        return text if constants.is_constant(text) else None

    def _verdict(self, symbols: tuple[Symbol, ...], shape: _Shape) -> int | str | None:
        """Return the variable or the constant that nested functions always give, if any."""
        if (symbols, shape) not in self._verdicts:
            self._verdicts[symbols, shape] = self._probe(symbols, shape)
        return self._verdicts[symbols, shape]

    def _probe(self, symbols: tuple[Symbol, ...], shape: _Shape) -> int | str | None:
        options: list[Option] = [o for symbol in symbols for o in self._target.choices(symbol)[:1]]
        names, context = [option.symbol.name for option in options], self._target.pset.context
        if len(names) < len(symbols) or any(n in self._adfs or n not in context for n in names):
            return None
        functions = [context[name] for name in reversed(names)]
        # An untyped set is taken to hold floats, unless its functions refuse them.
        for untyped in (float, int):
            types = [untyped if arg is object else arg for arg in options[-1].args]
            try:
                return _constant_outcome(functions, shape, types)
            except TypeError:
                continue
            except Exception:  # a function that can fail must stay
                return None
        return None


def _constant_outcome(
    functions: list[Callable[..., Any]], shape: _Shape, types: list[type]
) -> int | str | None:
    fixed = {item: constants.read(item) for item in shape if isinstance(item, str)}
    numbers = [value for value in fixed.values() if type(value) in (int, float)]
    variables = {item: t for item, t in zip(shape, types, strict=True) if isinstance(item, int)}
    if not all(type_ in _PROBES for type_ in variables.values()):
        return None
    # A comparison with a constant changes its mind at that constant.
    near = [value + step for value in numbers for step in (-1, 0, 1)]
    rows = 2 * list(product(*([*_PROBES[t], *map(t, near)] for t in variables.values())))
    results = []
    for row in rows:
        result = functions[0](*(fixed[i] if isinstance(i, str) else row[i] for i in shape))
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
