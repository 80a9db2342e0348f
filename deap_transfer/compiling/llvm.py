"""Turning a traced formula into machine code, on one number or on a vector of them.

The code follows IEEE 754 in the formula's own order, and calls the C functions that Python does.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from itertools import count
from typing import Any

from llvmlite import ir
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from deap_transfer.compiling.symbols import Formula

DOUBLE, INT32, INT64 = ir.DoubleType(), ir.IntType(32), ir.IntType(64)

_ARITHMETIC = {"add": "fadd", "subtract": "fsub", "multiply": "fmul", "divide": "fdiv"}
_COMPARISONS = {"less": "<", "less_equal": "<=", "equal": "=="}
_BITWISE = {"bitwise_and": "and_", "bitwise_or": "or_", "bitwise_xor": "xor"}
_INSTRUCTIONS = ("fabs", "sqrt", "floor", "ceil", "trunc", "rint", "copysign")  # need no call
_LIBRARIES: list[Any] = []  # their code must outlive every address that was handed out
_NUMBERS = count()


def new_function(result: Any, *parameters: Any) -> tuple[Any, Any]:
    """Return an empty function with C's calling convention, and a builder at its start."""
    module = cpu_target.target_context.create_module("deap_transfer")
    name = f"deap_transfer_{next(_NUMBERS)}"
    function = ir.Function(module, ir.FunctionType(result, parameters), name)
    return function, ir.IRBuilder(function.append_basic_block())


@global_compiler_lock
def address_of(function: Any) -> int:
    """Compile a function for this processor."""
    library = cpu_target.target_context.codegen().create_library(function.name)
    library.add_ir_module(function.module)
    _LIBRARIES.append(library)
    return int(library.get_pointer_to_function(function.name))


def vector_of(builder: Any, numbers: Sequence[Any]) -> Any:
    """Return some doubles as a vector."""
    vector = ir.VectorType(DOUBLE, len(numbers))(None)
    for lane, number in enumerate(numbers):
        vector = builder.insert_element(vector, number, INT32(lane))
    return vector


class Emitter:
    """Writes the instructions of formulas over the same arguments, each distinct part once."""

    def __init__(self, builder: Any, arguments: Sequence[Any], width: int | None = None) -> None:
        self._builder, self._width = builder, width
        self._type = self._shaped(DOUBLE)
        self._values: dict[Formula, Any] = {("argument", n): a for n, a in enumerate(arguments)}

    def value(self, formula: Formula) -> Any:
        """Return a formula's value as a double, or a vector of them."""
        value = self._natural(formula)
        return value if value.type == self._type else self._builder.uitofp(value, self._type)

    def truth(self, formula: Formula) -> Any:
        """Return whether a formula's value is true to Python, as NaN is."""
        value = self._natural(formula)
        if value.type != self._type:
            return value
        return self._builder.fcmp_unordered("!=", value, self._constant(0.0))

    def greatest(self, formula: Formula) -> Any:
        """Return the greatest of a formula's values, as one double."""
        builder, value = self._builder, self.value(formula)
        lanes = [builder.extract_element(value, INT32(lane)) for lane in range(self._width or 0)]
        return reduce(
            lambda a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b), lanes or [value]
        )

    def spread(self, number: Any) -> Any:
        """Return one double as a value."""
        return vector_of(self._builder, [number] * self._width) if self._width else number

    def _natural(self, formula: Formula) -> Any:
        """Return a formula's value, as a flag if it is a comparison or is made of them."""
        if formula not in self._values:
            self._values[formula] = self._emit(*formula)
        return self._values[formula]

    def _emit(self, operation: str, *operands: Any) -> Any:
        builder = self._builder
        if operation == "constant":
            return self._constant(float.fromhex(operands[0]))
        if operation == "call":
            return self._call(operands[0], list(map(self.value, operands[1:])))
        if operation == "select":
            return builder.select(self.truth(operands[0]), *map(self.value, operands[1:]))
        if operation in _BITWISE:
            combine = getattr(builder, _BITWISE[operation])
            flags = list(map(self._natural, operands))
            if all(each.type != self._type for each in flags):
                return combine(*flags)
            whole = (builder.fptosi(self.value(each), self._shaped(INT64)) for each in operands)
            return builder.sitofp(combine(*whole), self._type)
        values = list(map(self.value, operands))
        if operation == "negative":
            return builder.fneg(*values)
        if operation == "not_equal":
            return builder.fcmp_unordered("!=", *values)
        if operation in _COMPARISONS:
            return builder.fcmp_ordered(_COMPARISONS[operation], *values)
        return getattr(builder, _ARITHMETIC[operation])(*values)

    def _call(self, callee: str | int, values: list[Any]) -> Any:
        builder = self._builder
        if callee in _INSTRUCTIONS:
            name = f"llvm.{callee}.{f'v{self._width}' if self._width else ''}f64"
            kind = ir.FunctionType(self._type, [self._type] * len(values))
            return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)
        kind = ir.FunctionType(DOUBLE, [DOUBLE] * len(values))
        if isinstance(callee, str):
            function = cgutils.get_or_insert_function(builder.module, kind, callee)
            function.attributes.add("nobuiltin")  # or LLVM may rewrite it to round otherwise
        else:
            function = builder.inttoptr(INT64(callee), kind.as_pointer())
        if not self._width:
            return builder.call(function, values)
        lanes = ([builder.extract_element(v, INT32(n)) for v in values] for n in range(self._width))
        return vector_of(builder, [builder.call(function, each) for each in lanes])

    def _shaped(self, element: Any) -> Any:
        return ir.VectorType(element, self._width) if self._width else element

    def _constant(self, number: float) -> Any:
        return self._type([number] * self._width if self._width else number)
