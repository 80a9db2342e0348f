"""Finding the formula that a Python function computes, by calling it on symbols.

The function is called once for each path through its ``if`` statements. Where Python's arithmetic
would raise an error, so does ours, on a path of its own. So ``try`` and ``except`` need no help.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from deap_transfer.compiling.stand_ins import on_symbols
from deap_transfer.compiling.symbols import Formula, Symbol, Untraceable, constant, formula_of

ERRORS = (ZeroDivisionError, OverflowError, ValueError)  # numbered from 1

_MOST_PATHS, _MOST_BRANCHES = 200, 40
_MOST_LEVELS, _MOST_NODES = 300, 10_000


class Traced(NamedTuple):
    """A function's result, and the number of the error that it raises, or 0. NaN stands for it."""

    value: Formula
    error: Formula


class InPython(partial[Any]):
    """A primitive that compiled code is to call in Python, such as a fitted model's prediction."""


NO_ERROR = constant(0)


def trace(function: Callable[..., Any], arity: int) -> Traced:
    """Return what a function of so many numbers computes, or raise `Untraceable`."""
    function, paths = on_symbols(function, {}), 0

    def explore(answers: tuple[bool, ...]) -> Traced:
        nonlocal paths
        if (paths := paths + 1) > _MOST_PATHS:
            raise Untraceable
        path, raised = _Path(answers), Untraceable.raised
        outcome = _outcome(function, [Symbol(("argument", n), path) for n in range(arity)])
        if Untraceable.raised != raised:
            raise Untraceable
        # Each further condition was taken to hold. Now try, from the last, that it does not.
        for depth in reversed(range(len(answers), len(path.conditions))):
            other = explore((*answers, *[True] * (depth - len(answers)), False))
            pairs = zip(outcome, other, strict=True)
            condition = path.conditions[depth]
            outcome = Traced(*(a if a == b else ("select", condition, a, b) for a, b in pairs))
        return outcome

    return explore(())


def _outcome(function: Callable[..., Any], arguments: list[Symbol]) -> Traced:
    try:
        result = function(*arguments)
        if isinstance(result, complex):
            raise ValueError
        return Traced(_small(formula_of(result)), NO_ERROR)
    except ERRORS as error:
        number = next(n for n, kind in enumerate(ERRORS, 1) if isinstance(error, kind))
        return Traced(constant(math.nan), constant(number))
    except Exception as error:
        raise Untraceable from error


def _small(formula: Formula) -> Formula:
    """Refuse the formula of a long loop. Written out, each step may double its size."""
    level, nodes = [formula], 0
    for _ in range(_MOST_LEVELS):
        level = [part for each in level for part in each if type(part) is tuple]
        if not level:
            return formula
        if (nodes := nodes + len(level)) > _MOST_NODES:
            break
    raise Untraceable


class _Path:
    """Answers the conditions that a function asks about: as prescribed, and after that yes."""

    def __init__(self, answers: Sequence[bool]) -> None:
        self._answers = answers
        self.conditions: list[Formula] = []

    def holds(self, condition: Formula) -> bool:
        if _small(condition) not in self.conditions:
            self.conditions.append(condition)
        if len(self.conditions) > _MOST_BRANCHES:  # most likely a loop
            raise Untraceable
        depth = self.conditions.index(condition)
        return depth >= len(self._answers) or self._answers[depth]
