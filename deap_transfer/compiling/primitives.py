"""The compiled form of a primitive. It is used only if it agrees with Python on awkward values."""

from __future__ import annotations

import ctypes
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numba
import numpy as np

from deap_transfer.compiling.llvm import DOUBLE, Emitter, address_of, new_function
from deap_transfer.compiling.symbols import Untraceable, constant
from deap_transfer.compiling.tracing import ERRORS, NO_ERROR, InPython, Traced, trace
from deap_transfer.errors import InputError
from deap_transfer.trees.randomness import seeded

Probe = tuple[tuple[Any, ...], float]  # a function's arguments, and its result

_ORDINARY = (0.0, 1.0, -1.0, 0.5, -0.25, 2.0, -3.0, 7.5, 1e-12, -1e-7, 1e-3, 40.0, -800.0, 1e9)
_PROBES: dict[type, Sequence[Any]] = {
    float: (*_ORDINARY, -0.0, 1e300, math.inf, -math.inf, math.nan),
    int: (0, 1, -1, 2, -3, 7, 10),
    bool: (False, True),
}
_PROBE_COUNT = 300
_LARGEST_FOR_A_LOOP = 1_000  # what cannot be traced may count up to its argument
_CALLBACKS: list[Any] = []  # they must outlive the code that holds their addresses


def compiled(name: str, function: Any, types: Sequence[type], *, or_python: bool = False) -> Traced:
    """Return a formula for a primitive whose arguments have these types.

    A function that cannot be traced, such as one with a loop, is given to Numba. If that fails too
    it is refused by its `name`, or is called back in Python for each value if that will do.
    """
    if isinstance(function, InPython):
        return _calling(_by_python(function, [float] * len(types)), len(types))
    try:
        with seeded(0), warnings.catch_warnings(action="ignore"):
            traced = trace(function, len(types))
    except (Untraceable, Exception):
        traced = None
    kinds, probes = _probes(function, types, math.inf if traced else _LARGEST_FOR_A_LOOP)
    if not probes:
        raise InputError(f"the primitive {name} gives no number for any numbers that were tried")
    if traced and _agrees(traced, probes):
        return traced
    with suppress(Exception), seeded(0), warnings.catch_warnings(action="ignore"):
        if _agrees(formula := _calling(_by_numba(function, kinds).address, len(types)), probes):
            return formula
    if or_python:
        return _calling(_by_python(function, kinds), len(types))
    raise InputError(
        f"the primitive {name} cannot be compiled; write it as a function of its arguments alone, "
        "with arithmetic, if and the usual functions of math, or so that numba.njit takes it"
    )


def kinds_of(types: Sequence[type], untyped: type = float) -> list[type]:
    """Return Python's type of number for each of a primitive's argument types."""
    return [next((k for k in (bool, int) if issubclass(t, k)), untyped) for t in types]


def _probes(function: Any, types: Sequence[type], largest: float) -> tuple[list[type], list[Probe]]:
    """Return Python's types for the arguments, and the function's results on some values of them.

    Untyped arguments are taken for floats, unless the function refuses those, as ``a & b`` does.
    """
    for untyped in (float, int):
        kinds = kinds_of(types, untyped)
        rng = np.random.default_rng(0)
        values = {kind: [x for x in _PROBES[kind] if not abs(x) > largest] for kind in kinds}
        columns = [map(kind, rng.choice(values[kind], _PROBE_COUNT).tolist()) for kind in kinds]
        rows = list(zip(*columns, strict=True))
        with seeded(0), warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            if results := list(_results(function, rows)):
                return kinds, results
    return [float] * len(types), []


def _results(function: Any, rows: list[tuple[Any, ...]]) -> Iterator[Probe]:
    for row in rows:
        try:
            yield row, float(function(*row))
        except ERRORS:
            yield row, math.nan
        except Exception:  # it was not written for such values
            continue


def _agrees(formula: Traced, probes: list[Probe]) -> bool:
    rows, wanted = zip(*probes, strict=True)
    function = _scalar_function(formula, len(rows[0]))
    found = [function(*row) for row in rows]
    return bool(np.allclose(found, wanted, rtol=1e-12, atol=0, equal_nan=True))


@cache
def _scalar_function(formula: Traced, arity: int) -> Callable[..., float]:
    function, builder = new_function(DOUBLE, *[DOUBLE] * arity)
    builder.ret(Emitter(builder, function.args).value(formula.value))
    return _c_type(arity)(address_of(function))


def _c_type(arity: int) -> Any:
    return ctypes.CFUNCTYPE(ctypes.c_double, *[ctypes.c_double] * arity)


def _calling(address: int, arity: int) -> Traced:
    """Return the formula that calls a C function, which answers an error with NaN."""
    call = ("call", address, *(("argument", index) for index in range(arity)))
    number = constant(ERRORS.index(ValueError) + 1)
    error: Any = ("select", ("not_equal", call, call), number, NO_ERROR)
    for argument in call[2:]:  # a NaN that was passed in is no error
        error = ("select", ("not_equal", argument, argument), NO_ERROR, error)
    return Traced(call, error)


def _by_numba(function: Any, kinds: Sequence[type]) -> Any:
    inner = function if hasattr(function, "py_func") else numba.njit(function)
    names = [f"a{index}" for index in range(len(kinds))]
    values = ", ".join(f"{kind.__name__}({name})" for kind, name in zip(kinds, names, strict=True))
    # Numba needs a function that spells its parameters out. No text of the user's is in this one.
    source = (
        f"def outer({', '.join(names)}):\n"
        f"    try: return float(inner({values}))\n"
        "    except Exception: return nan"
    )
    exec(source, namespace := {"inner": inner, "nan": math.nan})
    signature = numba.float64(*[numba.float64] * len(kinds))
    _CALLBACKS.append(outer := numba.cfunc(signature)(namespace["outer"]))
    return outer


def _by_python(function: Any, kinds: Sequence[type]) -> int:
    def outer(*values: float) -> float:
        try:
            return float(function(*(kind(each) for kind, each in zip(kinds, values, strict=True))))
        except Exception:  # which could not pass through the machine code that called this
            return math.nan

    _CALLBACKS.append(callback := _c_type(len(kinds))(outer))
    return int(ctypes.cast(callback, ctypes.c_void_p).value or 0)
