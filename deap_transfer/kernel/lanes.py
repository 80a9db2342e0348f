"""`Lanes`: eight doubles that compiled code handles as one value.

Our loops run over a few dozen candidates. At that length, the overlap checks and remainder loops
of an auto-vectoriser cost more than the arithmetic, so the loops are written in whole vectors.
LLVM maps them onto whatever the processor has. Each lane follows IEEE 754 exactly as a scalar does.

``+ - * /`` and comparisons work lane by lane, and a plain number stands for eight copies of itself.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, lower_cast, models, register_model
from numba.extending import type_callable as typed_as

WIDTH = 8

_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)
_FLAGS = ir.VectorType(ir.IntType(1), WIDTH)
_INDEX = ir.IntType(32)


class _Vector(types.Type):
    def can_convert_from(self, context: Any, other: Any) -> Any:
        if self == Lanes and isinstance(other, types.Float | types.Integer):
            return types.Conversion.safe
        return None


Lanes = _Vector("Lanes")
Mask = _Vector("Mask")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, _DOUBLES if vector == Lanes else _FLAGS)


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, WIDTH)(order))


@lower_cast(types.Float, Lanes)
@lower_cast(types.Integer, Lanes)
def _spread(context: Any, builder: Any, number_type: Any, _: Any, number: Any) -> Any:
    double = context.cast(builder, number, number_type, types.float64)
    return _shuffle(builder, builder.insert_element(_DOUBLES(None), double, _INDEX(0)), [0] * WIDTH)


def _define(function: Any, operand: _Vector, result: _Vector, emit: Callable[..., Any]) -> None:
    """Give a Python operator its meaning on vectors."""

    @typed_as(function)
    def _type(context: Any) -> Callable[..., Any]:
        return lambda a, b: result(operand, operand) if operand in (a, b) else None

    lower_builtin(function, operand, operand)(lambda _, builder, __, args: emit(builder, *args))


_define(operator.add, Lanes, Lanes, ir.IRBuilder.fadd)
_define(operator.sub, Lanes, Lanes, ir.IRBuilder.fsub)
_define(operator.mul, Lanes, Lanes, ir.IRBuilder.fmul)
_define(operator.truediv, Lanes, Lanes, ir.IRBuilder.fdiv)
_define(operator.lt, Lanes, Mask, lambda builder, a, b: builder.fcmp_ordered("<", a, b))
_define(operator.le, Lanes, Mask, lambda builder, a, b: builder.fcmp_ordered("<=", a, b))
_define(operator.gt, Lanes, Mask, lambda builder, a, b: builder.fcmp_ordered(">", a, b))
_define(operator.eq, Lanes, Mask, lambda builder, a, b: builder.fcmp_ordered("==", a, b))
_define(operator.and_, Mask, Mask, ir.IRBuilder.and_)


def _address(context: Any, builder: Any, array_type: Any, array: Any, *index: Any) -> Any:
    view = context.make_array(array_type)(context, builder, array)
    return cgutils.get_item_pointer(context, builder, array_type, view, index)


@intrinsic
def spread(_: Any, number: Any) -> Any:
    """Eight copies of a number."""
    return Lanes(Lanes), lambda context, builder, signature, args: args[0]


@intrinsic
def load(_: Any, table: Any, row: Any, column: Any) -> Any:
    """``table[row, column : column + WIDTH]`` of a C-ordered table of doubles."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, table, *args)
        return builder.load(builder.bitcast(address, _DOUBLES.as_pointer()), align=8)

    return Lanes(table, types.intp, types.intp), emit


@intrinsic
def store(_: Any, table: Any, row: Any, column: Any, lanes: Any) -> Any:
    """``table[row, column : column + WIDTH] = lanes``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, table, *args[:3])
        builder.store(args[3], builder.bitcast(address, _DOUBLES.as_pointer()), align=8)
        return context.get_dummy_value()

    return types.none(table, types.intp, types.intp, Lanes), emit


@intrinsic
def gather(_: Any, table: Any, row: Any, columns: Any, first: Any) -> Any:
    """``table[row, columns[first : first + WIDTH]]``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = _DOUBLES(None)
        for lane in range(WIDTH):
            place = builder.add(args[3], args[3].type(lane))
            column = builder.load(_address(context, builder, columns, args[2], place))
            column = context.cast(builder, column, columns.dtype, types.intp)
            value = builder.load(_address(context, builder, table, args[0], args[1], column))
            lanes = builder.insert_element(lanes, value, _INDEX(lane))
        return lanes

    return Lanes(table, types.intp, columns, types.intp), emit


@intrinsic
def where(_: Any, mask: Any, a: Any, b: Any) -> Any:
    """`a` in the lanes where `mask` holds, `b` in the others."""
    return Lanes(Mask, Lanes, Lanes), lambda context, builder, _, args: builder.select(*args)


@intrinsic
def least(_: Any, lanes: Any) -> Any:
    """The least of eight lanes, none of them NaN."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values, gap = args[0], WIDTH
        while gap := gap // 2:
            others = _shuffle(builder, values, [lane ^ gap for lane in range(WIDTH)])
            values = builder.select(builder.fcmp_ordered("<", values, others), values, others)
        return builder.extract_element(values, _INDEX(0))

    return types.float64(Lanes), emit


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """A mask as an integer, with bit i for lane i."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(WIDTH)), ir.IntType(64))

    return types.int64(Mask), emit


@intrinsic
def first_bit(_: Any, number: Any) -> Any:
    """The position of an integer's lowest set bit."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return types.int64(types.int64), emit
