"""What a primitive reads beside its arguments. Compiled code holds these values as constants."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType, NoneType
from typing import Any

import numpy as np

from deap_transfer.compiling.primitives import kinds_of
from deap_transfer.compiling.symbols import Untraceable
from deap_transfer.compiling.tracing import InPython, trace
from deap_transfer.trees.randomness import closure_of

# None of the first row becomes 0 as a whole number, which would hide a factor.
_SAMPLE_ARGUMENTS = (1.3, 2.7, 3.9, 4.4, 1.9, 3.1), (-0.6, 0.0, 1.7, -2.3, 0.9, 0.2)


def fingerprint(function: Any, types: Sequence[type]) -> Hashable:
    """Return a value that changes with what a primitive reads.

    Threads call this while a search waits for them, so it must not take the lock in `seeded`.
    """
    if _is_fixed(function) or isinstance(function, InPython):
        return None
    source = getattr(function, "py_func", function)  # of a Numba function
    read = list(_read_by(source)) if type(source) is FunctionType else [source]
    if all(map(_is_fixed, read)):
        return tuple(map(_as_numba_sees, read))
    # Objects and helpers may hold anything, which only running the function shows.
    with suppress(Untraceable, Exception):
        return trace(function, len(types))
    return *map(_as_numba_sees, read), *_sample_results(function, types)


def _read_by(function: FunctionType) -> Iterator[Any]:
    """Yield the globals, enclosed variables, defaults and modules, with their named attributes."""
    names = _names(function.__code__)
    named = (function.__globals__.get(name, sys.modules.get(name)) for name in names)
    defaults = *(function.__defaults__ or ()), function.__kwdefaults__
    for value in (*named, *closure_of(function).values(), *defaults):
        if value is not None:
            yield value
        if isinstance(value, ModuleType):
            yield from map(vars(value).get, names)


def _sample_results(function: Any, types: Sequence[type]) -> list[str]:
    results = []
    for arguments in _SAMPLE_ARGUMENTS:
        values = [kind(value) for kind, value in zip(kinds_of(types), arguments, strict=False)]
        with suppress(Exception), np.errstate(all="ignore"):
            results.append(repr(function(*values)))
    return results


def _names(code: CodeType) -> tuple[str, ...]:
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return sum(map(_names, inner), code.co_names)


def _is_fixed(value: Any) -> bool:
    if isinstance(value, BuiltinFunctionType):  # as is a method of a dict, which may change
        return isinstance(value.__self__, ModuleType)
    if isinstance(value, ModuleType):
        return value in (math, operator, np)
    return isinstance(value, NoneType | int | float | str | np.generic | np.ufunc)


def _as_numba_sees(value: Any) -> Hashable:
    if isinstance(value, tuple):
        return tuple(map(_as_numba_sees, value))
    if isinstance(value, np.ndarray):
        return hash(value.tobytes())
    return repr(value) if isinstance(value, int | float | str | np.generic) else id(value)
