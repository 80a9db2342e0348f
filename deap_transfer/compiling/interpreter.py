"""The interpreter of one primitive set, generated as machine code, and trees as programs for it.

Values live in a frame on the stack: the constants below its base, and above it the arguments and
then each instruction's result. A program is 32-bit words: for each instruction its code and the
places of its operands. The first instructions hold the constants, and copy them into the frame.
"""

from __future__ import annotations

from array import array
from collections.abc import Hashable, Sequence
from functools import cache, partial
from numbers import Real
from struct import Struct
from typing import Any

import numpy as np
from deap import gp
from llvmlite import ir
from numba.core import cgutils

from deap_transfer.compiling.call_log import CallLog
from deap_transfer.compiling.dependencies import fingerprint
from deap_transfer.compiling.llvm import DOUBLE, INT32, INT64, Emitter, address_of, new_function
from deap_transfer.compiling.primitives import compiled
from deap_transfer.compiling.tracing import NO_ERROR, Traced
from deap_transfer.errors import InputError
from deap_transfer.trees.grammar import grammar_of, per_set

CANDIDATES = 4  # so many are scored at once; most processors have vectors this long
_BLOCK = 4  # the constants in one instruction
_RETURN, _CONSTANTS, _LOG, _FIRST_FUNCTION = range(4)  # instruction codes
_COPY = Struct(f"=ii{_BLOCK}d")
_LOGGING = Struct("=iiqqqdd")  # the code, the place of the result, and the fields of a `CallLog`
_USUAL_ROOM = 200  # places on each side of the base; a fixed frame is quicker to set up


def signature(arity: int, width: int | None = None) -> Any:
    """Return the type of an interpreter: ``(program, &error number, *arguments) -> result``.

    With a `width`, each value is a vector that holds it for so many candidates.
    """
    value = ir.VectorType(DOUBLE, width) if width else DOUBLE
    return ir.FunctionType(value, [INT32.as_pointer(), INT32.as_pointer(), *[value] * arity])


class Interpreter:
    """Runs the trees of a primitive set."""

    def __init__(self, pset: gp.PrimitiveSetTyped) -> None:
        self._context, self._arguments = pset.context, {n: i for i, n in enumerate(pset.arguments)}
        formulas: list[tuple[Traced, int]] = []
        self._codes: dict[str, int] = {}
        for node in (each.node for each in grammar_of(pset).options if each.args):
            if node.name not in pset.context:
                raise InputError(f"{node.name} is an ADF, which cannot be compiled")
            self._codes[node.name] = _FIRST_FUNCTION + sum(arity + 1 for _, arity in formulas)
            formulas.append((compiled(node.name, pset.context[node.name], node.args), node.arity))
        self._generate = cache(partial(_generate, tuple(formulas), len(pset.arguments)))

    def program(
        self, tree: Sequence[Any], log: CallLog | None = None
    ) -> tuple[int, int, np.ndarray]:
        """Return the addresses of interpreters for one and for several candidates, and a program.

        Each distinct subtree is worked out once, and a constant one now.
        """
        codes, arguments = self._codes, self._arguments
        constants, words, stack = list[float](), list[int](), list[int]()
        places: dict[tuple[int, ...], int] = {}
        last = len(arguments) - 1  # the place of the latest result
        for node in reversed(tree):
            if arity := node.arity:
                operands = stack[: -arity - 1 : -1]
                del stack[-arity:]
                if max(operands) < 0 and self._fold(node.name, operands, constants):
                    stack.append(-len(constants))
                    continue
                key = (codes[node.name], *operands)
                if (place := places.get(key)) is None:
                    # Each function has a further code for each operand that can be the latest
                    # result, which is then taken from a register.
                    is_chained = words and last in operands
                    words.append(key[0] + operands.index(last) + 1 if is_chained else key[0])
                    words += operands
                    place = places[key] = last = last + 1
                stack.append(place)
            elif type(value := node.value) is str and value in arguments:
                stack.append(arguments[value])
            else:
                constants.append(value if type(value) is float else self._number(node))
                stack.append(-len(constants))
        constants += [0.0] * (-len(constants) % _BLOCK)
        copies = [
            _COPY.pack(_CONSTANTS, -first - _BLOCK, *constants[first : first + _BLOCK][::-1])
            for first in range(0, len(constants), _BLOCK)
        ]
        if log is not None:
            fields = log.calls.ctypes.data, log.rows.ctypes.data, len(log.rows)
            ending = _LOGGING.pack(_LOG, stack[0], *fields, log.scale, log.offset)
        else:
            ending = array("i", [_RETURN, stack[0]]).tobytes()
        code = b"".join([*copies, array("i", words), ending])
        room = _USUAL_ROOM << (max(last, len(constants)) // _USUAL_ROOM).bit_length()
        addresses = self._generate(room, None), self._generate(room, CANDIDATES)
        return *addresses, np.frombuffer(code, np.int32)

    def _fold(self, name: str, operands: list[int], constants: list[float]) -> bool:
        """Add a function's value on constants to them, unless it raises an error."""
        try:
            constants.append(float(self._context[name](*[constants[-1 - n] for n in operands])))
        except (ArithmeticError, ValueError, TypeError):
            return False
        return True

    def _number(self, leaf: Any) -> float:
        value = self._context.get(leaf.value) if leaf.conv_fct is str else leaf.value
        if not isinstance(value, Real | np.bool_):
            raise InputError(f"the terminal {leaf.format()} is no number, so it cannot be compiled")
        return float(value)


_interpreters = per_set(lambda pset: dict[Hashable, Interpreter]())


def interpreter_of(pset: gp.PrimitiveSetTyped) -> Interpreter:
    """Return a set's interpreter: a new one if a global that a primitive reads has changed."""
    known = _interpreters(pset)
    nodes = (node for name, node in pset.mapping.items() if node.arity and name in pset.context)
    key = tuple(fingerprint(pset.context[node.name], node.args) for node in nodes)
    if key not in known:
        known[key] = Interpreter(pset)
    return known[key]


@cache
def _generate(
    formulas: tuple[tuple[Traced, int], ...], arity: int, room: int, width: int | None
) -> int:
    """Write an interpreter in which each instruction jumps straight to the next one's code."""
    kind = signature(arity, width)
    function, builder = new_function(value := kind.return_type, *kind.args)
    program, error, *arguments = function.args

    def at(pointer: Any, index: Any) -> Any:
        return builder.gep(pointer, [INT64(index) if isinstance(index, int) else index])

    def word(index: int) -> Any:
        return builder.sext(builder.load(at(builder.load(cursor), index)), INT64)

    def go_on(words: int) -> None:
        builder.store(at(builder.load(cursor), words), cursor)
        jump = builder.switch(word(0), nowhere)  # with an indirect branch, LLVM can hang
        for code, block in enumerate(blocks):
            jump.add_case(INT64(code), block)

    cursor, out, latest = map(builder.alloca, (program.type, value.as_pointer(), value))
    builder.store(program, cursor)
    base = at(builder.alloca(value, 2 * room), room)
    for index, argument in enumerate(arguments):
        builder.store(argument, at(base, index))
    builder.store(at(base, arity), out)

    cases = [(each, count, chained) for each, count in formulas for chained in range(-1, count)]
    blocks = [function.append_basic_block() for _ in range(_FIRST_FUNCTION + len(cases))]
    nowhere = function.append_basic_block()
    ir.IRBuilder(nowhere).unreachable()
    go_on(0)

    builder.position_at_end(blocks[_RETURN])
    builder.ret(builder.load(at(base, word(1))))
    builder.position_at_end(blocks[_CONSTANTS])
    constants = builder.bitcast(at(builder.load(cursor), 2), DOUBLE.as_pointer())
    first, emitter = at(base, word(1)), Emitter(builder, [], width)
    for index, number in enumerate(
        [builder.load(at(constants, n), align=4) for n in range(_BLOCK)]
    ):
        builder.store(emitter.spread(number), at(first, index))
    go_on(_COPY.size // 4)
    builder.position_at_end(blocks[_LOG])
    inputs = builder.bitcast(base, DOUBLE.as_pointer())
    result = builder.load(at(base, word(1)))
    builder.ret(_logged(builder, at(builder.load(cursor), 2), inputs, arity, result, width))
    for block, (formula, count, chained) in zip(blocks[_FIRST_FUNCTION:], cases, strict=True):
        builder.position_at_end(block)
        places = (latest if n == chained else at(base, word(1 + n)) for n in range(count))
        emitter = Emitter(builder, list(map(builder.load, places)), width)
        result = emitter.value(formula.value)
        if formula.error != NO_ERROR:
            number = emitter.greatest(formula.error)
            with builder.if_then(builder.fcmp_ordered(">", number, DOUBLE(0)), likely=False):
                builder.store(builder.fptosi(number, INT32), error)
                builder.ret(result)
        builder.store(result, latest)
        builder.store(result, builder.load(out))
        builder.store(at(builder.load(out), 1), out)
        go_on(1 + count)
    return address_of(function)


def _logged(
    builder: Any, fields: Any, inputs: Any, arity: int, result: Any, width: int | None
) -> Any:
    """Log a call as a `CallLog` does in Python, and return the result as that alters it."""
    layout = ir.LiteralStructType([INT64.as_pointer(), DOUBLE.as_pointer(), INT64, DOUBLE, DOUBLE])
    loaded = builder.load(builder.bitcast(fields, layout.as_pointer()), align=4)
    calls, rows, length, scale, offset = cgutils.unpack_tuple(builder, loaded, 5)
    lanes = width or 1
    with cgutils.for_range(builder, INT64(lanes)) as loop:
        builder.store(builder.add(call := builder.load(calls), INT64(1)), calls)
        row = builder.gep(rows, [builder.mul(builder.urem(call, length), INT64(arity))])
        for column in range(arity):
            number = builder.gep(inputs, [builder.add(loop.index, INT64(column * lanes))])
            builder.store(builder.load(number), builder.gep(row, [INT64(column)]))
    spread = Emitter(builder, [], width).spread
    return builder.fadd(builder.fmul(result, spread(scale)), spread(offset))
