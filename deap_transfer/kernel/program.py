"""One tree as a program over registers, and its interpreter.

A register is a row of a table with a column for each candidate. A value that is the same for all
candidates fills only the first `WIDTH` columns. A simulator goes through these steps:

1. `new_registers` and `new_workbench`, once; then `assemble`, for each tree.
2. Write the terminals that vary by candidate only, and `run` the program's `setup`.
3. At each decision, write the other terminals, `run` its `decision`, and ask for the `lowest`.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from deap_transfer.kernel.functions import Op
from deap_transfer.kernel.jit import inline, jit
from deap_transfer.kernel.lanes import WIDTH, least, load, spread, store, where
from deap_transfer.kernel.language import CONSTANT, FIRST_TERMINAL, Forest, Varies

# An operand is read at ``column & mask``, so that a mask of 0 reads its first columns throughout.
_INSTRUCTION = np.dtype([(name, np.int32) for name in ("op", "out", "a", "b", "a_mask", "b_mask")])
_NO_COMPILED_FORM = "a function in FUNCTIONS has no compiled form"


class Program(NamedTuple):
    """A tree's instructions, each distinct subtree once."""

    setup: np.ndarray  # those whose result no decision changes
    decision: np.ndarray  # the rest
    root: int  # the register of the result
    varies: np.ndarray  # for each register in use
    terminals: int  # bit i is set if the tree reads terminal i


class Workbench(NamedTuple):
    """The memory that `assemble` works in. A program lasts until the next one is assembled."""

    setup: np.ndarray
    decision: np.ndarray
    varies: np.ndarray
    stack: np.ndarray
    reserved: int


@jit
def new_workbench(forest: Forest, reserved: int) -> Workbench:
    """`reserved` counts the simulator's own registers, the terminals first."""
    varies = np.zeros(reserved + forest.largest, np.int64)
    for terminal in range(len(forest.varies)):
        varies[terminal] = forest.varies[terminal]
    setup, decision = np.empty(forest.largest, _INSTRUCTION), np.empty(forest.largest, _INSTRUCTION)
    return Workbench(setup, decision, varies, np.zeros(forest.largest, np.int64), reserved)


@jit
def new_registers(bench: Workbench, candidates: int) -> np.ndarray:
    """Zeroed registers, whose rows are whole vectors that start on cache lines."""
    rows, columns = len(bench.varies), (candidates + WIDTH - 1) // WIDTH * WIDTH
    memory = np.zeros(rows * columns + WIDTH)
    start = -(np.int64(memory.ctypes.data) // memory.itemsize) % WIDTH
    return memory[start : start + rows * columns].reshape((rows, columns))


@jit
def assemble(forest: Forest, tree: int, bench: Workbench, registers: np.ndarray) -> Program:
    """Turn a tree into instructions, and write its constants into their registers."""
    stack, varies = bench.stack, bench.varies
    depth = n_setup = n_decision = terminals = 0
    free = bench.reserved
    for node in range(forest.starts[tree + 1] - 1, forest.starts[tree] - 1, -1):
        code: Any = np.int64(forest.codes[node])
        if code >= FIRST_TERMINAL:
            result = code - FIRST_TERMINAL
            terminals |= 1 << result
        elif code == CONSTANT:
            result = free
            varies[result] = Varies.NEVER
            store(registers, result, 0, forest.values[node])
        else:
            depth -= 2
            a, b = stack[depth + 1], stack[depth]
            scope = varies[a] | varies[b]
            if a == b and (code == Op.MIN or code == Op.MAX):
                result = a
            elif scope & Varies.BY_DECISION:
                result = _emit(bench.decision, n_decision, code, a, b, free, varies)
                n_decision += result == free
            else:
                result = _emit(bench.setup, n_setup, code, a, b, free, varies)
                n_setup += result == free
        free += result == free
        stack[depth] = result
        depth += 1
    return Program(
        bench.setup[:n_setup], bench.decision[:n_decision], stack[0], varies[:free], terminals
    )


@inline
def _emit(code: Any, count: int, op: int, a: int, b: int, free: int, varies: np.ndarray) -> int:
    """Return the register of ``op(a, b)``, adding the instruction unless it is there already."""
    for index in range(count):
        old = code[index]
        if (old.op == op) & (old.a == a) & (old.b == b):
            return old.out
    new = code[count]
    new.op, new.out, new.a, new.b = op, free, a, b
    new.a_mask, new.b_mask = _column_mask(varies[a]), _column_mask(varies[b])
    varies[free] = varies[a] | varies[b]
    return free


@inline
def _column_mask(varies: int) -> int:
    return -(varies & Varies.BY_CANDIDATE)


@inline
def reads(program: Program, terminal: int) -> bool:
    """Whether the tree holds this terminal."""
    return program.terminals >> terminal & 1 == 1


@inline
def run(code: Any, registers: np.ndarray, count: int) -> None:
    """Carry out the instructions for the first `count` candidates."""
    for index in range(len(code)):
        step = code[index]
        # The Op is a constant in each call, so each gets a loop of its own with no branch inside.
        if step.op == Op.ADD:
            _sweep(Op.ADD, step, registers, count)
        elif step.op == Op.SUB:
            _sweep(Op.SUB, step, registers, count)
        elif step.op == Op.MUL:
            _sweep(Op.MUL, step, registers, count)
        elif step.op == Op.DIV:
            _sweep(Op.DIV, step, registers, count)
        elif step.op == Op.MIN:
            _sweep(Op.MIN, step, registers, count)
        elif step.op == Op.MAX:
            _sweep(Op.MAX, step, registers, count)
        else:
            raise NotImplementedError(_NO_COMPILED_FORM)


@inline
def _sweep(op: int, step: Any, registers: np.ndarray, count: int) -> None:
    out, a, b, a_mask, b_mask = step.out, step.a, step.b, step.a_mask, step.b_mask
    column, end = 0, count & (a_mask | b_mask)
    while True:
        left, right = load(registers, a, column & a_mask), load(registers, b, column & b_mask)
        store(registers, out, column, _apply(op, left, right))
        column += WIDTH
        if column >= end:
            return


@inline
def _apply(op: int, a: Any, b: Any) -> Any:
    if op == Op.ADD:
        return a + b
    if op == Op.SUB:
        return a - b
    if op == Op.MUL:
        return a * b
    if op == Op.DIV:
        return where(b == 0.0, 1.0, a / b)
    if op == Op.MIN:
        return where(a < b, a, b)
    if op == Op.MAX:
        return where(a > b, a, b)
    raise NotImplementedError(_NO_COMPILED_FORM)


@inline
def lowest(program: Program, registers: np.ndarray, keys: int, count: int) -> float:
    """The key of the candidate with the lowest result. NaN ranks last; ties go to the lowest key.

    Register `keys` holds infinity for whatever is no candidate, up to the end of the last vector.
    Infinity comes back if there is no candidate.
    """
    mask = _column_mask(program.varies[program.root])
    best = first = spread(np.inf)
    for column in range(0, count, WIDTH):
        key, result = load(registers, keys, column), load(registers, program.root, column & mask)
        result = where(key < np.inf, result, np.inf)
        best = where(result < best, result, best)
        first = where(key < first, key, first)
    best, winner = spread(least(best)), spread(np.inf)
    for column in range(0, count, WIDTH):
        key, result = load(registers, keys, column), load(registers, program.root, column & mask)
        key = where(result == best, key, np.inf)
        winner = where(key < winner, key, winner)
    found = least(winner)
    return found if found < np.inf else least(first)
