"""Finding the formula that a Python function computes, by calling it on symbols.

The function is called once for each path through its ``if`` statements. Where Python's arithmetic
would raise an error, so does ours, on a path of its own. So ``try`` and ``except`` need no help.
"""

from __future__ import annotations

import builtins
import math
import operator
import sys
import types
from collections.abc import Callable, Sequence
from functools import partial, reduce
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

# ("argument", index), ("constant", hexadecimal text), ("call", a C function's name or address,
# *operands), or an operation of `llvm.Emitter` with its operands. Every value is a double.
Formula = tuple[Any, ...]
ERRORS = (ZeroDivisionError, OverflowError, ValueError)  # numbered from 1

_MOST_PATHS, _MOST_BRANCHES = 200, 40
_MOST_LEVELS, _MOST_NODES = 300, 10_000


class Traced(NamedTuple):
    """A function's result, and the number of the error that it raises, or 0. NaN stands for it."""

    value: Formula
    error: Formula


class Untraceable(BaseException):
    """The function does something that no formula can."""

    raised = 0  # how often so far, since a function's bare ``except:`` may hide it

    def __init__(self) -> None:
        Untraceable.raised += 1


class InPython(partial[Any]):
    """A primitive that compiled code is to call in Python, such as a fitted model's prediction."""


def constant(value: Any) -> Formula:
    """Return a number as a formula. Its text tells -0.0 from 0.0, and NaN equals itself."""
    return "constant", float(value).hex()


NO_ERROR = constant(0)


def trace(function: Callable[..., Any], arity: int) -> Traced:
    """Return what a function of so many numbers computes, or raise `Untraceable`."""
    function, paths = _on_symbols(function, {}), 0

    def explore(answers: tuple[bool, ...]) -> Traced:
        nonlocal paths
        if (paths := paths + 1) > _MOST_PATHS:
            raise Untraceable
        path, raised = _Path(answers), Untraceable.raised
        outcome = _outcome(function, [_Symbol(("argument", n), path) for n in range(arity)])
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


def _outcome(function: Callable[..., Any], arguments: list[_Symbol]) -> Traced:
    try:
        result = function(*arguments)
        if isinstance(result, complex):
            raise ValueError
        return Traced(_small(_formula(result)), NO_ERROR)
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


def _formula(value: Any) -> Formula:
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value.item()
    if isinstance(value, _Symbol):
        return value.formula
    if isinstance(value, Real | np.bool_):
        return constant(value)
    raise Untraceable


def _apply(operation: str | tuple[str, str], *operands: Any) -> Any:
    """Return the symbol for an operation on numbers and symbols, with no check for errors."""
    symbols = [each for each in operands if isinstance(each, _Symbol)]
    head = (operation,) if isinstance(operation, str) else operation
    path = symbols[0].path if symbols else None
    return _Symbol((*head, *map(_formula, operands)), path, any(map(_is_numpys, operands)))


def _is_numpys(value: Any) -> bool:
    return value.is_numpys if isinstance(value, _Symbol) else isinstance(value, np.generic)


def _call(name: str, *operands: Any) -> Any:
    return _apply(("call", name), *operands)


_where = partial(_apply, "select")


def _is_finite(x: Any) -> Any:
    return abs(x) < math.inf


def _is_inf(x: Any) -> Any:
    return abs(x) == math.inf


def _is_nan(x: Any) -> Any:
    return x != x


def _all_of(test: Callable[[Any], Any], operands: Sequence[Any]) -> Any:
    return test(operands[0]) & _all_of(test, operands[1:]) if operands else True


def _checking_divisor(divide: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def checked(a: Any, b: Any) -> Any:
        if not (_is_numpys(a) or _is_numpys(b)) and b == 0:
            raise ZeroDivisionError
        return divide(a, b)

    return checked


def _remainder(a: Any, b: Any) -> Any:
    rest = _call("fmod", a, b)
    signed = _where((rest < 0) != (b < 0), rest + b, rest)
    return _where(rest == 0, _call("copysign", 0.0, b), signed)


def _floor_quotient(a: Any, b: Any) -> Any:
    rest = _call("fmod", a, b)
    quotient = _apply("divide", a - rest, b) - ((rest != 0) & ((rest < 0) != (b < 0)))
    return _where(b == 0, _apply("divide", a, b), _call("rint", quotient))


def _power(a: Any, b: Any) -> Any:
    result = a * a if _formula(b) == constant(2) else _call("pow", a, b)
    if _is_numpys(result):
        return result
    finite = _all_of(_is_finite, (a, b))
    if finite & (a == 0) & (b < 0):
        raise ZeroDivisionError
    if finite & _is_nan(result):
        return complex(math.nan, math.nan)
    if finite & _is_inf(result):
        raise OverflowError
    return result


def _whole(name: str, x: Any) -> Any:
    """Round as `int`, `round` and `math.floor` do, which give no -0.0 and refuse infinity."""
    if _is_nan(x):
        raise ValueError
    if _is_inf(x):
        raise OverflowError
    return _as_float(_call(name, x) + 0.0)


def _as_float(x: Any) -> Any:
    return _Symbol(x.formula, x.path) if isinstance(x, _Symbol) else float(x)


def _binary(apply: Any) -> tuple[Any, Any]:
    """Return the methods for ``symbol + number`` and ``number + symbol``."""
    apply = partial(_apply, apply) if isinstance(apply, str) else apply
    return lambda a, b: apply(a, b), lambda a, b: apply(b, a)


class _Symbol:
    """A number that is known only by its formula. NumPy's numbers raise no errors."""

    def __init__(self, formula: Formula, path: Any, is_numpys: bool = False) -> None:
        self.formula, self.path, self.is_numpys = formula, path, is_numpys

    __add__, __radd__ = _binary("add")
    __sub__, __rsub__ = _binary("subtract")
    __mul__, __rmul__ = _binary("multiply")
    __truediv__, __rtruediv__ = _binary(_checking_divisor(partial(_apply, "divide")))
    __floordiv__, __rfloordiv__ = _binary(_checking_divisor(_floor_quotient))
    __mod__, __rmod__ = _binary(_checking_divisor(_remainder))
    __pow__, __rpow__ = _binary(_power)
    __and__, __rand__ = _binary("bitwise_and")
    __or__, __ror__ = _binary("bitwise_or")
    __xor__, __rxor__ = _binary("bitwise_xor")
    __lt__, __gt__ = _binary("less")
    __le__, __ge__ = _binary("less_equal")
    __eq__, __ne__ = _binary("equal")[0], _binary("not_equal")[0]

    def __bool__(self) -> bool:
        return self.path.holds(self.formula)

    def __float__(self) -> float:
        raise Untraceable

    def __index__(self) -> int:
        raise Untraceable

    def __neg__(self) -> Any:
        return _apply("negative", self)

    def __pos__(self) -> Any:
        return self

    def __abs__(self) -> Any:
        return _call("fabs", self)

    def __invert__(self) -> Any:
        return self == 0 if self.is_numpys else -1 - self

    def __round__(self, digits: int | None = None) -> Any:
        if digits is not None:
            raise Untraceable
        return _whole("rint", self)

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        if method != "__call__" or options:
            raise Untraceable
        return self.__array_function__(ufunc, (), operands, {})

    def __array_function__(self, function: Any, _: Any, operands: Any, options: Any) -> Any:
        operands = [_Symbol(_formula(each), self.path, True) for each in operands]
        name = function.__name__
        if name in _NUMPY:
            return _NUMPY[name](*operands, **options)
        if (name := name.replace("arc", "a")) in _C_FUNCTIONS and not options:
            return _call(name, *operands)
        raise Untraceable


_C_FUNCTIONS = (
    *("sin", "cos", "tan", "asin", "acos", "atan", "atan2"),
    *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "erf", "erfc"),
    *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sqrt", "cbrt", "pow", "hypot"),
    *("fabs", "fmod", "fmax", "fmin", "copysign", "floor", "ceil", "trunc", "rint"),
)
_OVERFLOWING = ("sinh", "cosh", "exp", "exp2", "expm1", "pow")  # the others have poles
_TOTAL = ("atan", "atan2", "tanh", "asinh", "cbrt", "hypot", "fabs", "copysign", "erf", "erfc")
_TESTS = {"isnan": _is_nan, "isinf": _is_inf, "isfinite": _is_finite}
# NumPy's functions that are operators, as ``name in NumPy:name in the module operator``.
_OPERATORS = (
    "add:add subtract:sub multiply:mul divide:truediv floor_divide:floordiv remainder:mod "
    "power:pow negative:neg positive:pos absolute:abs less:lt less_equal:le greater:gt "
    "greater_equal:ge equal:eq not_equal:ne bitwise_and:and_ bitwise_or:or_ bitwise_xor:xor "
    "invert:invert"
)
_NUMPY: dict[str, Callable[..., Any]] = {
    **{a: getattr(operator, b) for a, b in (pair.split(":") for pair in _OPERATORS.split())},
    **_TESTS,
    "where": _where,
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "round": partial(_call, "rint"),
    "sign": lambda x: _where(_is_nan(x), x, (x > 0) - (x < 0)),
    "maximum": lambda a, b: _where(_is_nan(a) | (a > b), a, b),
    "minimum": lambda a, b: _where(_is_nan(a) | (a < b), a, b),
    "clip": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    "logical_and": lambda a, b: (a != 0) & (b != 0),
    "logical_or": lambda a, b: (a != 0) | (b != 0),
    "logical_xor": lambda a, b: (a != 0) != (b != 0),
    "logical_not": lambda x: x == 0,
    "nan_to_num": lambda x, nan=0.0, posinf=sys.float_info.max, neginf=-sys.float_info.max: _where(
        _is_finite(x), x, _where(x > 0, posinf, _where(x < 0, neginf, nan))
    ),
}


def _math_function(name: str, *operands: Any) -> Any:
    """Do as `math` does, which raises where C returns a new NaN or infinity."""
    if not any(isinstance(each, _Symbol) for each in operands):
        return getattr(math, name)(*operands)
    operands = tuple(map(_as_float, operands))
    if name in _TESTS:
        return _TESTS[name](*operands)
    if name in ("floor", "ceil", "trunc"):
        return _whole(name, *operands)
    if name == "log" and len(operands) == 2:
        return _math_function(name, operands[0]) / _math_function(name, operands[1])
    result = _call(name, *operands)
    if name in _TOTAL:
        return result
    if _is_nan(result) & _all_of(lambda x: x == x, operands):
        raise ValueError
    if _is_inf(result) & _all_of(_is_finite, operands):
        is_pole = name not in _OVERFLOWING or (name == "pow" and operands[0] == 0)
        raise ValueError if is_pole else OverflowError
    return result


_MATH: dict[str, Any] = {
    name: partial(_math_function, name) for name in (*_C_FUNCTIONS, *_TESTS) if hasattr(math, name)
}
_MATH["isclose"] = lambda a, b, rel_tol=1e-9, abs_tol=0.0: (
    (a == b)
    | (
        _is_finite(a - b)
        & (abs(a - b) <= np.maximum(rel_tol * np.maximum(abs(a), abs(b)), abs_tol))
    )
)
_OF_NUMPY = {
    "float64": lambda x: np.positive(x) if isinstance(x, _Symbol) else np.float64(x),
    "max": partial(reduce, np.maximum),
    "min": partial(reduce, np.minimum),
}
# What cannot take a symbol, each with a stand-in that can, by the `id` of the original.
_STAND_INS: dict[int, Any] = {
    **{id(getattr(math, name)): function for name, function in _MATH.items()},
    id(math): types.SimpleNamespace(**vars(math) | _MATH),
    id(np): types.SimpleNamespace(**vars(np) | _OF_NUMPY),
    id(float): _as_float,
    id(int): lambda x: _whole("trunc", x) if isinstance(x, _Symbol) else int(x),
}


def _isinstance(value: Any, kinds: Any) -> bool:
    originals: dict[int, type] = {id(_STAND_INS[id(kind)]): kind for kind in (float, int)}
    originals[id(_OF_NUMPY["float64"])] = np.float64
    kinds = kinds if isinstance(kinds, tuple) else (kinds,)
    value = 0.5 if isinstance(value, _Symbol) else value
    return isinstance(value, tuple(originals.get(id(kind), kind) for kind in kinds))


_STAND_INS[id(isinstance)] = _isinstance


def _on_symbols(value: Any, done: dict[int, Any]) -> Any:
    """Return a copy of a function that uses the stand-ins, as do the functions that it calls."""
    value = getattr(value, "py_func", value)  # of a Numba function
    if (known := _STAND_INS.get(id(value)) or done.get(id(value))) is not None:
        return known
    if isinstance(value, partial):
        function, *arguments = (_on_symbols(each, done) for each in (value.func, *value.args))
        return partial(function, *arguments, **value.keywords)
    if not isinstance(value, types.FunctionType):
        return value
    names, cells = dict(value.__globals__), tuple(types.CellType() for _ in value.__closure__ or ())
    copy = types.FunctionType(value.__code__, names, None, value.__defaults__, cells)
    copy.__kwdefaults__, done[id(value)] = value.__kwdefaults__, copy
    visible = vars(builtins) | names
    names |= {n: _on_symbols(visible[n], done) for n in value.__code__.co_names if n in visible}
    for cell, original in zip(cells, value.__closure__ or (), strict=True):
        cell.cell_contents = _on_symbols(original.cell_contents, done)
    return copy
