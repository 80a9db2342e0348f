"""What trees choose in fixed situations: a description of their behaviour, with no simulation."""

from __future__ import annotations

import numpy as np

from deap_transfer.kernel.jit import jit
from deap_transfer.kernel.lanes import WIDTH, bits, first_bit, least, load, store, where
from deap_transfer.kernel.language import Forest, Varies
from deap_transfer.kernel.program import assemble, new_registers, new_workbench, run

CANDIDATES = WIDTH


def choices(forest: Forest, situations: np.ndarray) -> np.ndarray:
    """``[tree, situation]``: the first candidate with the lowest result.

    `situations` holds the terminals, as ``[terminal, situation, CANDIDATES]``.
    """
    side_by_side = np.ascontiguousarray(situations, float).reshape(len(situations), -1)
    every_column = np.full_like(forest.varies, Varies.BY_CANDIDATE)
    return _choose(forest._replace(varies=every_column), side_by_side)


@jit
def _choose(forest: Forest, terminals: np.ndarray) -> np.ndarray:
    n_terminals, columns = terminals.shape
    bench = new_workbench(forest, n_terminals)
    registers = new_registers(bench, columns)
    for terminal in range(n_terminals):
        for column in range(0, columns, WIDTH):
            store(registers, terminal, column, load(terminals, terminal, column))
    chosen = np.zeros((len(forest.starts) - 1, columns // WIDTH), np.uint8)
    for tree in range(len(chosen)):
        program = assemble(forest, tree, bench, registers)
        if program.varies[program.root] == Varies.NEVER:
            continue
        run(program.setup, registers, columns)
        for situation in range(columns // WIDTH):
            result = load(registers, program.root, situation * WIDTH)
            result = where(result < np.inf, result, np.inf)
            chosen[tree, situation] = first_bit(bits(result == least(result)))
    return chosen
