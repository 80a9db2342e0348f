"""Scoring trees as policies: their terminals, and the compiled packer that runs them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import NamedTuple

import numpy as np
from deap import gp

from deap_transfer import kernel
from deap_transfer.binpacking.bins import OPENED, Bins, clear, n_open, next_space, place
from deap_transfer.binpacking.items import Seed
from deap_transfer.binpacking.packer import Placer, Policy
from deap_transfer.errors import InputError
from deap_transfer.io.files import StrPath
from deap_transfer.kernel import Forest, Program, Varies, inline, jit
from deap_transfer.kernel.lanes import store
from deap_transfer.kernel.language import FIRST_TERMINAL

# Sizes are shares of the capacity, so that a tree carries over to other bins. A bin counts as open
# while the smallest item seen so far, the current one included, fits it.
DEFAULT_TERMINALS = {
    "ITEM": Varies.BY_DECISION,  # the item's size
    "SPACE": Varies.BY_BOTH,  # the bin's space
    "LEFT": Varies.BY_BOTH,  # its space once it has the item
    "NEW": Varies.BY_BOTH,  # 1 for the empty bin, else 0
    "OPEN": Varies.BY_BOTH,  # 1 if the bin would stay open, else 0
    "WASTE": Varies.BY_BOTH,  # if it would close, the space lost over the smallest item; else 0
    "N_SPACE": Varies.BY_BOTH,  # how many bins have the same space, itself included; 0 if it is new
    "N_LEFT": Varies.BY_BOTH,  # how many open bins already have the space that it would be left
}
TERMINALS = DEFAULT_TERMINALS | {
    "SEEN": Varies.BY_DECISION,  # how many items have come, this one included
    "N_SIZES": Varies.BY_DECISION,  # how many different sizes they had
    "TO_COME": Varies.BY_DECISION,  # how many items will follow, or -1 if that is not known
    "N_FREE": Varies.BY_DECISION,  # the limit on open bins, less those open; NO_LIMIT without one
    "LEAD": Varies.BY_DECISION,  # how many more bins Best Fit would have used for the earlier items
}
NO_LIMIT = 1e9  # Infinity would turn much of a tree's arithmetic into NaN.
ITEM, SPACE, LEFT, NEW, OPEN, WASTE, N_SPACE, N_LEFT = range(len(DEFAULT_TERMINALS))
SEEN, N_SIZES, TO_COME, N_FREE, LEAD = range(len(DEFAULT_TERMINALS), len(TERMINALS))
_CANDIDATE = len(TERMINALS)  # the register of each candidate's space, unscaled
_BATCH = 128  # candidates scored at once, so that the registers' size does not depend on the bins
LANGUAGE = kernel.Language(TERMINALS)


def primitive_set(*, extended: bool = False) -> gp.PrimitiveSet:
    """Return a new primitive set for scoring trees.

    It has `add`, `sub`, `mul`, protected `div`, `min` and `max`, the constant `ERC`, and the
    arguments ITEM, SPACE, LEFT, NEW, OPEN, WASTE, N_SPACE and N_LEFT. The `extended` set also has
    SEEN, N_SIZES, TO_COME, N_FREE and LEAD, which describe the packing so far.
    """
    return kernel.arithmetic_set("packing", list(TERMINALS if extended else DEFAULT_TERMINALS))


@dataclass(frozen=True, init=False)
class TreePolicy(Policy):
    """Put each item in the bin to which a tree gives the lowest value. The empty bin competes.

    Ties go to the tightest bin, and then to the oldest. NaN counts as infinity.

    Parameters
    ----------
    tree
        A tree of `primitive_set`, or an expression such as ``"sub(N_LEFT, N_SPACE)"``.
    """

    expression: str

    def __init__(self, tree: gp.PrimitiveTree | str) -> None:
        if not isinstance(tree, gp.PrimitiveTree | str):
            raise InputError(f"a TreePolicy takes a tree or an expression, not {tree!r:.60}")
        LANGUAGE.encode([tree])
        object.__setattr__(self, "expression", str(tree).strip())

    def save(self, path: StrPath) -> None:
        """Write the tree as JSON, for `load_policy`."""
        from deap_transfer.binpacking.schema import write

        write(path, "tree", expression=self.expression)

    def _placer(self, capacity: int, seed: Seed) -> Placer:
        forest = _encoded(self.expression)
        bench = kernel.new_workbench(forest, _CANDIDATE + 1)
        registers = kernel.new_registers(bench, _BATCH)
        program = kernel.assemble(forest, 0, bench, registers)
        smallest = np.array([capacity], np.int64)
        history = cache(partial(_history_for, forest, capacity))

        def placer(bins: Bins, items: np.ndarray, assignment: np.ndarray) -> None:
            _place_all(
                program, registers, smallest, history(bins.max_open), bins, items, assignment
            )

        return placer


@lru_cache(maxsize=32)
def _encoded(expression: str) -> Forest:
    """Parsing a large tree takes longer than packing a short stream with it."""
    return LANGUAGE.encode([expression])[0]


class History(NamedTuple):
    """What the extended terminals remember of a stream."""

    totals: np.ndarray  # indexed by _SEEN and _N_SIZES
    sizes: np.ndarray  # by size: whether an item has had it
    best_fit: Bins  # the same items, as Best Fit packs them


_SEEN, _N_SIZES = range(2)


def _history_for(forest: Forest, capacity: int, max_open: int | None) -> History | None:
    """None if no tree needs one. Numba then compiles a loop that spends nothing on it."""
    if not (forest.codes >= FIRST_TERMINAL + SEEN).any():
        return None
    best_fit = Bins.empty(capacity, 0, max_open)
    return History(np.zeros(2, np.int64), np.zeros(capacity + 1, bool), best_fit)


@inline
def _describe_stream(
    registers: np.ndarray, history: History, bins: Bins, size: int, smallest: int
) -> None:
    totals = history.totals
    totals[_SEEN] += 1
    totals[_N_SIZES] += not history.sizes[size]
    history.sizes[size] = True
    free = NO_LIMIT
    if bins.max_open:
        free, space = bins.max_open - n_open(bins), next_space(bins, 1)
        while space < smallest:
            free += bins.counts[space]
            space = next_space(bins, space + 1)
    store(registers, SEEN, 0, float(totals[_SEEN]))
    store(registers, N_SIZES, 0, float(totals[_N_SIZES]))
    store(registers, TO_COME, 0, float(max(bins.n_items - totals[_SEEN], -1)))
    store(registers, N_FREE, 0, float(free))
    store(registers, LEAD, 0, float(history.best_fit.totals[OPENED] - bins.totals[OPENED]))
    place(history.best_fit, next_space(history.best_fit, size), size)


@inline
def _describe(
    registers: np.ndarray, column: int, bins: Bins, space: int, size: int, smallest: int
) -> None:
    left = space - size
    stays_open = left >= smallest
    registers[_CANDIDATE, column] = space
    registers[SPACE, column] = space / bins.capacity
    registers[LEFT, column] = left / bins.capacity
    registers[NEW, column] = space == bins.capacity
    registers[OPEN, column] = stays_open
    registers[WASTE, column] = left * (not stays_open) / smallest
    registers[N_SPACE, column] = bins.counts[space]
    registers[N_LEFT, column] = bins.counts[left] * stays_open


@inline
def _best_space(
    program: Program, registers: np.ndarray, bins: Bins, size: int, smallest: int
) -> int:
    chosen = space = next_space(bins, size)
    if not program.varies[program.root] & Varies.BY_CANDIDATE:
        return chosen
    store(registers, ITEM, 0, size / bins.capacity)
    lowest = np.inf
    while space <= bins.capacity:
        count = 0
        while count < _BATCH and space <= bins.capacity:
            _describe(registers, count, bins, space, size, smallest)
            space = next_space(bins, space + 1) if space < bins.capacity else space + 1
            count += 1
        kernel.run(program.decision, registers, count)
        for column in range(count):
            if registers[program.root, column] < lowest:
                chosen = np.int64(registers[_CANDIDATE, column])
                lowest = registers[program.root, column]
    return chosen


@jit
def _place_all(
    program: Program,
    registers: np.ndarray,
    smallest: np.ndarray,
    history: History | None,
    bins: Bins,
    items: np.ndarray,
    assignment: np.ndarray,
) -> None:
    """`smallest` holds one number, which lasts from call to call: the smallest item so far."""
    kernel.run(program.setup, registers, 1)
    for index, size in enumerate(items):
        smallest[0] = min(smallest[0], size)
        if history is not None:
            _describe_stream(registers, history, bins, size, smallest[0])
        space = _best_space(program, registers, bins, size, smallest[0])
        assignment[index] = place(bins, space, size)


def count_bins(
    trees: Sequence[gp.PrimitiveTree | str],
    streams: np.ndarray,
    capacity: int,
    max_open: int | None = None,
    count_known: bool = False,
    threads: int | None = None,
) -> np.ndarray:
    """Return how many bins each tree uses for each row of `streams`, as ``[tree, stream]``."""
    forest, positions = LANGUAGE.encode(trees)
    used = np.empty((len(forest.starts) - 1, len(streams)))

    def work(*block: int) -> None:
        bins = Bins.empty(capacity, 0, max_open, streams.shape[1] if count_known else 0)
        _count_block(forest, streams, bins, _history_for(forest, capacity, max_open), used, *block)

    if used.size:
        kernel.in_threads(work, len(used), len(streams), threads)
    return used[positions]


@jit
def _count_block(
    forest: Forest,
    streams: np.ndarray,
    bins: Bins,
    history: History | None,
    used: np.ndarray,
    first_tree: int,
    end_tree: int,
    first_stream: int,
    end_stream: int,
) -> None:
    """Fill a block of ``used[tree, stream]``."""
    bench = kernel.new_workbench(forest, _CANDIDATE + 1)
    registers = kernel.new_registers(bench, _BATCH)
    smallest, assignment = np.empty(1, np.int64), np.empty(streams.shape[1], np.int64)
    for tree in range(first_tree, end_tree):
        program = kernel.assemble(forest, tree, bench, registers)
        for stream in range(first_stream, end_stream):
            clear(bins)
            smallest[0] = bins.capacity
            _place_all(program, registers, smallest, history, bins, streams[stream], assignment)
            used[tree, stream] = bins.totals[OPENED]
            if history is not None:
                clear(history.best_fit)
                history.totals[_SEEN] = history.totals[_N_SIZES] = 0
                for size in streams[stream]:
                    history.sizes[size] = False
