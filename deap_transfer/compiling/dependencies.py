"""What a primitive reads beside its arguments. Compiled code holds these values as constants."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType, NoneType
from typing import Any

import numpy as np

from deap_transfer.compiling.primitives import traced_if_possible
from deap_transfer.compiling.tracing import InPython
from deap_transfer.trees.randomness import closure_of


def fingerprint(function: Any, arity: int) -> Hashable:
    """Return a value that changes whenever the primitive would compile to other code."""
    if _is_fixed(function) or isinstance(function, InPython) or hasattr(function, "py_func"):
        return None
    read = list(_read_by(function)) if type(function) is FunctionType else [function]
    # Objects and helpers may hold anything, which only tracing shows. That takes far longer.
    if not all(map(_is_fixed, read)) and (traced := traced_if_possible(function, arity)):
        return traced
    return tuple(map(_as_numba_sees, read))


def _read_by(function: FunctionType) -> Iterator[Any]:
    """Yield the globals, enclosed variables and defaults. A module stands for its attributes."""
    names = _names(function.__code__)
    variables = *map(function.__globals__.get, names), *closure_of(function).values()
    for value in (*variables, *(function.__defaults__ or ()), function.__kwdefaults__):
        yield from map(vars(value).get, names) if isinstance(value, ModuleType) else [value]


def _names(code: CodeType) -> tuple[str, ...]:
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return sum(map(_names, inner), code.co_names)


def _is_fixed(value: Any) -> bool:
    if isinstance(value, BuiltinFunctionType):  # as is a method of a dict, which may change
        return isinstance(value.__self__, ModuleType)
    return isinstance(value, NoneType | int | float | str | np.generic | np.ufunc)


def _as_numba_sees(value: Any) -> Hashable:
    if isinstance(value, tuple):
        return tuple(map(_as_numba_sees, value))
    if isinstance(value, np.ndarray):
        return hash(value.tobytes())
    return repr(value) if _is_fixed(value) else id(value)
