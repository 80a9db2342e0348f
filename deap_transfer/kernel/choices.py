"""What trees choose in fixed situations: a description of their behaviour, with no simulation."""

from __future__ import annotations

import numpy as np

from deap_transfer.kernel.jit import jit
from deap_transfer.kernel.lanes import WIDTH, bits, first_bit, least, load, store, where
from deap_transfer.kernel.language import Forest, Varies
from deap_transfer.kernel.program import append, begin, new_registers, new_workbench, run

CANDIDATES = WIDTH
_SHARED_REGISTERS, _COLUMNS = 1_000, 8 * WIDTH  # half a megabyte, which stays in the cache


def choices(forest: Forest, situations: np.ndarray) -> np.ndarray:
    """``[tree, situation]``: the first candidate with the lowest result.

    `situations` holds the terminals, as ``[terminal, situation, CANDIDATES]``.
    """
    side_by_side = np.ascontiguousarray(situations, float).reshape(len(situations), -1)
    every_column = np.full_like(forest.varies, Varies.BY_CANDIDATE)
    return _choose(forest._replace(varies=every_column), side_by_side)


@jit
def _choose(forest: Forest, terminals: np.ndarray) -> np.ndarray:
    """Relatives share most of their subtrees, so many trees at a time become one program."""
    n_terminals, columns = terminals.shape
    bench = new_workbench(forest, n_terminals, _SHARED_REGISTERS)
    registers, used = new_registers(bench, _COLUMNS), bench.used[0]
    roots = np.zeros(len(forest.starts) - 1, np.int64)
    chosen = np.zeros((len(roots), columns // WIDTH), np.uint8)
    end = 0
    while (first := end) < len(roots):
        begin(bench)
        while end < len(roots) and used.registers <= n_terminals + _SHARED_REGISTERS:
            roots[end], _ = append(forest, end, bench, registers)
            end += 1
        for start in range(0, columns, _COLUMNS):
            count = min(_COLUMNS, columns - start)
            for terminal in range(n_terminals):
                for column in range(0, count, WIDTH):
                    store(registers, terminal, column, load(terminals, terminal, start + column))
            run(bench.setup[: used.setup], registers, count)
            for tree in range(first, end):
                for column in range(0, count if bench.varies[roots[tree]] else 0, WIDTH):
                    result = load(registers, roots[tree], column)
                    result = where(result < np.inf, result, np.inf)
                    chosen[tree, (start + column) // WIDTH] = first_bit(
                        bits(result == least(result))
                    )
    return chosen
