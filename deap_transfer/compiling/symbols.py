"""Numbers that are known only by their formulas, with Python's arithmetic and NumPy's."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

# ("argument", index), ("constant", hexadecimal text), ("call", a C function's name or address,
# *operands), or an operation of `llvm.Emitter` with its operands. Every value is a double.
Formula = tuple[Any, ...]


class Untraceable(BaseException):
    """The function does something that no formula can."""

    raised = 0  # how often so far, since a function's bare ``except:`` may hide it

    def __init__(self) -> None:
        Untraceable.raised += 1


def constant(value: Any) -> Formula:
    """Return a number as a formula. Its text tells -0.0 from 0.0, and NaN equals itself."""
    return "constant", float(value).hex()


def formula_of(value: Any) -> Formula:
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value.item()
    if isinstance(value, Symbol):
        return value.formula
    if isinstance(value, Real | np.bool_):
        return constant(value)
    raise Untraceable


def _apply(operation: str | tuple[str, str], *operands: Any) -> Any:
    """Return the symbol for an operation on numbers and symbols, with no check for errors."""
    symbols = [each for each in operands if isinstance(each, Symbol)]
    head = (operation,) if isinstance(operation, str) else operation
    path = symbols[0].path if symbols else None
    return Symbol((*head, *map(formula_of, operands)), path, any(map(_is_numpys, operands)))


def _is_numpys(value: Any) -> bool:
    return value.is_numpys if isinstance(value, Symbol) else isinstance(value, np.generic)


def c_call(name: str, *operands: Any) -> Any:
    return _apply(("call", name), *operands)


_where = partial(_apply, "select")


def is_finite(x: Any) -> Any:
    return abs(x) < math.inf


def is_inf(x: Any) -> Any:
    return abs(x) == math.inf


def is_nan(x: Any) -> Any:
    return x != x


def all_of(test: Callable[[Any], Any], operands: Sequence[Any]) -> Any:
    return test(operands[0]) & all_of(test, operands[1:]) if operands else True


def _checking_divisor(divide: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def checked(a: Any, b: Any) -> Any:
        if not (_is_numpys(a) or _is_numpys(b)) and b == 0:
            raise ZeroDivisionError
        return divide(a, b)

    return checked


def _remainder(a: Any, b: Any) -> Any:
    rest = c_call("fmod", a, b)
    signed = _where((rest < 0) != (b < 0), rest + b, rest)
    return _where(rest == 0, c_call("copysign", 0.0, b), signed)


def _floor_quotient(a: Any, b: Any) -> Any:
    rest = c_call("fmod", a, b)
    quotient = _apply("divide", a - rest, b) - ((rest != 0) & ((rest < 0) != (b < 0)))
    return _where(b == 0, _apply("divide", a, b), c_call("rint", quotient))


def _power(a: Any, b: Any) -> Any:
    result = a * a if formula_of(b) == constant(2) else c_call("pow", a, b)
    if _is_numpys(result):
        return result
    finite = all_of(is_finite, (a, b))
    if finite & (a == 0) & (b < 0):
        raise ZeroDivisionError
    if finite & is_nan(result):
        return complex(math.nan, math.nan)
    if finite & is_inf(result):
        raise OverflowError
    return result


def whole(name: str, x: Any) -> Any:
    """Round as `int`, `round` and `math.floor` do, which give no -0.0 and refuse infinity."""
    if is_nan(x):
        raise ValueError
    if is_inf(x):
        raise OverflowError
    return as_float(c_call(name, x) + 0.0)


def as_float(x: Any) -> Any:
    return Symbol(x.formula, x.path) if isinstance(x, Symbol) else float(x)


def _binary(apply: Any) -> tuple[Any, Any]:
    """Return the methods for ``symbol + number`` and ``number + symbol``."""
    apply = partial(_apply, apply) if isinstance(apply, str) else apply
    return lambda a, b: apply(a, b), lambda a, b: apply(b, a)


class Symbol:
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
        return c_call("fabs", self)

    def __invert__(self) -> Any:
        return self == 0 if self.is_numpys else -1 - self

    def __round__(self, digits: int | None = None) -> Any:
        if digits is not None:
            raise Untraceable
        return whole("rint", self)

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        if method != "__call__" or options:
            raise Untraceable
        return self.__array_function__(ufunc, (), operands, {})

    def __array_function__(self, function: Any, _: Any, operands: Any, options: Any) -> Any:
        operands = [Symbol(formula_of(each), self.path, True) for each in operands]
        name = function.__name__
        if name in _NUMPY:
            return _NUMPY[name](*operands, **options)
        if (name := name.replace("arc", "a")) in C_FUNCTIONS and not options:
            return c_call(name, *operands)
        raise Untraceable


C_FUNCTIONS = (
    *("sin", "cos", "tan", "asin", "acos", "atan", "atan2"),
    *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "erf", "erfc"),
    *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sqrt", "cbrt", "pow", "hypot"),
    *("fabs", "fmod", "fmax", "fmin", "copysign", "floor", "ceil", "trunc", "rint"),
)
TESTS = {"isnan": is_nan, "isinf": is_inf, "isfinite": is_finite}
# NumPy's functions that are operators, as ``name in NumPy:name in the module operator``.
_OPERATORS = (
    "add:add subtract:sub multiply:mul divide:truediv floor_divide:floordiv remainder:mod "
    "power:pow negative:neg positive:pos absolute:abs less:lt less_equal:le greater:gt "
    "greater_equal:ge equal:eq not_equal:ne bitwise_and:and_ bitwise_or:or_ bitwise_xor:xor "
    "invert:invert"
)
_NUMPY: dict[str, Callable[..., Any]] = {
    **{a: getattr(operator, b) for a, b in (pair.split(":") for pair in _OPERATORS.split())},
    **TESTS,
    "where": _where,
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "round": partial(c_call, "rint"),
    "sign": lambda x: _where(is_nan(x), x, (x > 0) - (x < 0)),
    "maximum": lambda a, b: _where(is_nan(a) | (a > b), a, b),
    "minimum": lambda a, b: _where(is_nan(a) | (a < b), a, b),
    "clip": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    "logical_and": lambda a, b: (a != 0) & (b != 0),
    "logical_or": lambda a, b: (a != 0) | (b != 0),
    "logical_xor": lambda a, b: (a != 0) != (b != 0),
    "logical_not": lambda x: x == 0,
    "nan_to_num": lambda x, nan=0.0, posinf=sys.float_info.max, neginf=-sys.float_info.max: _where(
        is_finite(x), x, _where(x > 0, posinf, _where(x < 0, neginf, nan))
    ),
}
