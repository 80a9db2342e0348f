"""The compiled simulator's candidates: the arcs of the unassigned tasks, with their terminals.

The pool is packed into the first columns of the registers, a task's two arcs side by side. When a
task leaves, the last one moves into its place. So a tree always runs over contiguous columns, and
whatever does not change between decisions is never worked out again.
"""

from __future__ import annotations

from collections import namedtuple
from typing import Any, NamedTuple

import numpy as np

from deap_transfer.kernel import Program, Varies, inline, jit, reads, run
from deap_transfer.kernel.lanes import WIDTH, bits, first_bit, gather, load, spread, store, where
from deap_transfer.ucarp.policies.primitives import TERMINALS

# Each terminal's register, by its name.
AT: Any = namedtuple("AT", TERMINALS)(*range(len(TERMINALS)))
# After the terminals come the simulator's own registers:
RANK = len(TERMINALS)  # the arc's place in the order that breaks ties; infinity in spare columns
KEY = RANK + 1  # RANK where the arc is a candidate for this decision, else infinity
NEAREST = KEY + 1  # the task that CTT1 and DEM1 describe
REACH = NEAREST + 1  # and one more for each vehicle: dist(free_at, tail)


class Arcs(NamedTuple):
    """What is known about the arcs before any simulation."""

    tail: np.ndarray
    head: np.ndarray
    edge: np.ndarray
    by_rank: np.ndarray
    start: np.ndarray  # the registers below REACH, as they are with all arcs in listed order
    dist: np.ndarray
    nearby_tasks: np.ndarray


class Pool(NamedTuple):
    registers: np.ndarray
    arc: np.ndarray  # in each column
    tail: np.ndarray  # in each column
    column: np.ndarray  # of each task's listed arc
    done: np.ndarray  # for each task
    skipped: np.ndarray  # for each arc: how many of the tasks near its head no longer count
    carried: np.ndarray  # the registers whose values move with their arcs


@inline
def reads_neighbours(program: Program) -> bool:
    return reads(program, AT.CTT1) or reads(program, AT.DEM1)


@inline
def reads_rivals(program: Program) -> bool:
    return reads(program, AT.CFR1) or reads(program, AT.RQ1)


@jit
def for_program(pool: Pool, program: Program, vehicles: int) -> Pool:
    """Return the pool, set to move only the registers that this tree needs."""
    count = 0
    for register in range(len(program.varies)):
        if register in (RANK, AT.DEM, AT.CFD):
            needed = True
        elif register in (AT.CTT1, AT.DEM1, NEAREST):
            needed = reads_neighbours(program)
        elif REACH <= register < REACH + vehicles:
            needed = reads_rivals(program)
        else:
            in_use = register >= REACH or reads(program, register)
            needed = in_use and program.varies[register] == Varies.BY_CANDIDATE
        pool.carried[count] = register
        count += needed
    registers, arc, tail, column, done, skipped, carried = pool
    return Pool(registers, arc, tail, column, done, skipped, carried[:count])


@inline
def fill(pool: Pool, arcs: Arcs, program: Program, vehicles: int) -> None:
    """Put every task back, as at the start of a day."""
    size = len(arcs.tail)
    for arc in range(size):
        pool.arc[arc], pool.tail[arc], pool.skipped[arc] = arc, arcs.tail[arc], 0
    for task in range(size // 2):
        pool.column[task], pool.done[task] = 2 * task, False
    for register in pool.carried:
        if register < REACH + vehicles:
            source = register if register < REACH else AT.CFD
            for column in range(0, size, WIDTH):
                store(pool.registers, register, column, load(arcs.start, source, column))
    run(program.setup, pool.registers, size)


@inline
def take(pool: Pool, task: int, size: int) -> None:
    """Remove a task from a pool of `size` arcs."""
    gap, last = np.uint64(pool.column[task]), np.uint64(size - 2)
    one = np.uint64(1)
    pool.column[pool.arc[last] >> 1] = gap
    for register in pool.carried:
        row = pool.registers[register]
        row[gap], row[gap + one] = row[last], row[last + one]
    pool.arc[gap], pool.arc[gap + one] = pool.arc[last], pool.arc[last + one]
    pool.tail[gap], pool.tail[gap + one] = pool.tail[last], pool.tail[last + one]
    pool.registers[RANK, last] = pool.registers[RANK, last + one] = np.inf


@inline
def measure_from(pool: Pool, arcs: Arcs, node: int, register: int, size: int) -> None:
    """Write each arc's ``dist(node, tail)`` into a register."""
    for column in range(0, size, WIDTH):
        store(pool.registers, register, column, gather(arcs.dist, node, pool.tail, column))


@inline
def admit_all(pool: Pool, size: int) -> None:
    """At the depot every arc is a candidate."""
    registers = pool.registers
    for column in range(0, size, WIDTH):
        store(registers, AT.CFH, column, load(registers, AT.CFD, column))
        store(registers, KEY, column, load(registers, RANK, column))


@inline
def admit_worthwhile(
    pool: Pool, arcs: Arcs, here: int, to_depot: float, room: float, tolerance: float, size: int
) -> bool:
    """Admit the arcs that should fit, and are not as near by way of the depot. Is there any?"""
    registers, found = pool.registers, 0
    for column in range(0, size, WIDTH):
        direct = gather(arcs.dist, here, pool.tail, column)
        saving = to_depot + load(registers, AT.CFD, column) - direct
        admitted = (load(registers, AT.DEM, column) <= room) & (saving > tolerance * direct)
        key = where(admitted, load(registers, RANK, column), np.inf)
        store(registers, AT.CFH, column, direct)
        store(registers, KEY, column, key)
        found |= bits(key < np.inf)
    return found != 0


@inline
def write_cfr1(pool: Pool, loads: np.ndarray, me: int, limit: float, size: int) -> None:
    """The least reach of the other vehicles whose load, with the demand, stays within `limit`."""
    for column in range(0, size, WIDTH):
        demand, closest = load(pool.registers, AT.DEM, column), spread(np.inf)
        for index in range(len(loads) - 1):
            other = index + (index >= me)
            reach = load(pool.registers, REACH + other, column)
            reach = where(loads[np.uint64(other)] + demand <= limit, reach, np.inf)
            closest = where(reach < closest, reach, closest)
        store(pool.registers, AT.CFR1, column, closest)


@inline
def write_rq1(pool: Pool, loads: np.ndarray, me: int, capacity: float, size: int) -> None:
    """The remaining capacity of the other vehicle with the least reach."""
    for column in range(0, size, WIDTH):
        closest, its_load = spread(np.inf), spread(capacity)
        for index in range(len(loads) - 1):
            other = index + (index >= me)
            reach = load(pool.registers, REACH + other, column)
            its_load = where(reach < closest, loads[np.uint64(other)], its_load)
            closest = where(closest < reach, closest, reach)
        store(pool.registers, AT.RQ1, column, capacity - its_load)


@inline
def replace_neighbour(pool: Pool, arcs: Arcs, task: int, size: int) -> None:
    """Update CTT1 and DEM1 of just those arcs whose nearest task is done."""
    for first in range(0, size, WIDTH):
        affected = bits(load(pool.registers, NEAREST, first) == task)
        while affected:
            column = first + first_bit(affected)
            affected &= affected - 1
            if column < size:
                _find_neighbour(pool, arcs, np.uint64(column))


@inline
def _find_neighbour(pool: Pool, arcs: Arcs, column: int) -> None:
    arc = pool.arc[column]
    head, registers = arcs.head[arc], pool.registers
    for place in range(pool.skipped[arc], len(pool.done)):
        task = arcs.nearby_tasks[head, place]
        if not pool.done[task] and task != arc >> 1:
            pool.skipped[arc] = place + 1
            one_end, other_end = arcs.tail[2 * task], arcs.tail[2 * task + 1]
            registers[AT.CTT1, column] = min(arcs.dist[head, one_end], arcs.dist[head, other_end])
            registers[AT.DEM1, column] = arcs.start[AT.DEM, 2 * task]
            registers[NEAREST, column] = task
            return
    registers[AT.CTT1, column] = registers[AT.DEM1, column] = 0.0
