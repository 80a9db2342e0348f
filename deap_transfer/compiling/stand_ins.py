"""Stand-ins for the functions that cannot take a symbol, such as those of `math`."""

from __future__ import annotations

import builtins
import math
import types
from functools import partial, reduce
from typing import Any

import numpy as np

from deap_transfer.compiling.symbols import (
    C_FUNCTIONS,
    TESTS,
    Symbol,
    all_of,
    as_float,
    c_call,
    is_finite,
    is_inf,
    is_nan,
    whole,
)

_OVERFLOWING = ("sinh", "cosh", "exp", "exp2", "expm1", "pow")  # the others have poles
_TOTAL = ("atan", "atan2", "tanh", "asinh", "cbrt", "hypot", "fabs", "copysign", "erf", "erfc")


def _math_function(name: str, *operands: Any) -> Any:
    """Do as `math` does, which raises where C returns a new NaN or infinity."""
    if not any(isinstance(each, Symbol) for each in operands):
        return getattr(math, name)(*operands)
    operands = tuple(map(as_float, operands))
    if name in TESTS:
        return TESTS[name](*operands)
    if name in ("floor", "ceil", "trunc"):
        return whole(name, *operands)
    if name == "log" and len(operands) == 2:
        return _math_function(name, operands[0]) / _math_function(name, operands[1])
    result = c_call(name, *operands)
    if name in _TOTAL:
        return result
    if is_nan(result) & all_of(lambda x: x == x, operands):
        raise ValueError
    if is_inf(result) & all_of(is_finite, operands):
        is_pole = name not in _OVERFLOWING or (name == "pow" and operands[0] == 0)
        raise ValueError if is_pole else OverflowError
    return result


_MATH: dict[str, Any] = {
    name: partial(_math_function, name) for name in (*C_FUNCTIONS, *TESTS) if hasattr(math, name)
}
_MATH["isclose"] = lambda a, b, rel_tol=1e-9, abs_tol=0.0: (
    (a == b)
    | (is_finite(a - b) & (abs(a - b) <= np.maximum(rel_tol * np.maximum(abs(a), abs(b)), abs_tol)))
)
_OF_NUMPY = {
    "float64": lambda x: np.positive(x) if isinstance(x, Symbol) else np.float64(x),
    "max": partial(reduce, np.maximum),
    "min": partial(reduce, np.minimum),
}
# What cannot take a symbol, each with a stand-in that can, by the `id` of the original.
_STAND_INS: dict[int, Any] = {
    **{id(getattr(math, name)): function for name, function in _MATH.items()},
    id(math): types.SimpleNamespace(**vars(math) | _MATH),
    id(np): types.SimpleNamespace(**vars(np) | _OF_NUMPY),
    id(float): as_float,
    id(int): lambda x: whole("trunc", x) if isinstance(x, Symbol) else int(x),
}


def _isinstance(value: Any, kinds: Any) -> bool:
    originals: dict[int, type] = {id(_STAND_INS[id(kind)]): kind for kind in (float, int)}
    originals[id(_OF_NUMPY["float64"])] = np.float64
    kinds = kinds if isinstance(kinds, tuple) else (kinds,)
    value = 0.5 if isinstance(value, Symbol) else value
    return isinstance(value, tuple(originals.get(id(kind), kind) for kind in kinds))


_STAND_INS[id(isinstance)] = _isinstance


def on_symbols(value: Any, done: dict[int, Any]) -> Any:
    """Return a copy of a function that uses the stand-ins, as do the functions that it calls."""
    value = getattr(value, "py_func", value)  # of a Numba function
    if (known := _STAND_INS.get(id(value)) or done.get(id(value))) is not None:
        return known
    if isinstance(value, partial):
        function, *arguments = (on_symbols(each, done) for each in (value.func, *value.args))
        return partial(function, *arguments, **value.keywords)
    if not isinstance(value, types.FunctionType):
        return value
    names, cells = dict(value.__globals__), tuple(types.CellType() for _ in value.__closure__ or ())
    copy = types.FunctionType(value.__code__, names, None, value.__defaults__, cells)
    copy.__kwdefaults__, done[id(value)] = value.__kwdefaults__, copy
    visible = vars(builtins) | names
    names |= {n: on_symbols(visible[n], done) for n in value.__code__.co_names if n in visible}
    for cell, original in zip(cells, value.__closure__ or (), strict=True):
        cell.cell_contents = on_symbols(original.cell_contents, done)
    return copy
