"""`Problem.from_data` beside `gp.compile`, row by row and on whole columns, and beside gplearn.

    python benchmarks/data_speed.py    # gplearn is included if it is installed

Each figure is how many times as long the alternative takes for the same trees and 1,000 rows.
"""

from __future__ import annotations

import math
import operator
import random
import time
from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec

import numpy as np
from deap import gp

import deap_transfer as dt
from deap_transfer.cli.common import print_table

ROWS, TREES, COLUMNS = 1_000, 500, 4


def catching_div(a: float, b: float) -> float:
    try:
        return a / b
    except ZeroDivisionError:
        return 1


def branching_div(a: float, b: float) -> float:
    return a / b if abs(b) > 0.001 else 1.0


def column_div(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.where(np.abs(b) > 0.001, np.divide(a, b), 1.0)


def primitive_set(div: Callable, cos: Callable, sin: Callable) -> gp.PrimitiveSet:
    """The set of DEAP's symbolic regression example."""
    pset = gp.PrimitiveSet("MAIN", COLUMNS)
    for function in (operator.add, operator.sub, operator.mul):
        pset.addPrimitive(function, 2)
    pset.addPrimitive(div, 2, "div")
    for function, name in ((operator.neg, "neg"), (cos, "cos"), (sin, "sin")):
        pset.addPrimitive(function, 1, name)
    pset.addEphemeralConstant("constant", partial(random.uniform, -1, 1))
    return pset


def by_rows(trees: Sequence, pset: gp.PrimitiveSet, table: np.ndarray, y: np.ndarray) -> list:
    cases = list(zip(table.tolist(), y.tolist(), strict=True))
    functions = (gp.compile(tree, pset) for tree in trees)
    return [math.fsum((f(*row) - wanted) ** 2 for row, wanted in cases) / ROWS for f in functions]


def by_columns(trees: Sequence, pset: gp.PrimitiveSet, table: np.ndarray, y: np.ndarray) -> list:
    columns = list(table.T.copy())
    return [np.mean((gp.compile(tree, pset)(*columns) - y) ** 2) for tree in trees]


def with_gplearn(trees: Sequence, table: np.ndarray, y: np.ndarray) -> Callable[[], list]:
    from gplearn._program import _Program
    from gplearn.functions import _function_map

    def program(tree: gp.PrimitiveTree) -> _Program:
        made = _Program.__new__(_Program)
        made.program = [
            _function_map[node.name]
            if node.arity
            else (int(node.value[3:]) if isinstance(node.value, str) else node.value)
            for node in tree
        ]
        return made

    programs, table = list(map(program, trees)), np.asfortranarray(table)
    return lambda: [np.mean((each.execute(table) - y) ** 2) for each in programs]


def seconds(work: Callable[[], object], repeats: int = 7) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def main() -> None:
    np.seterr(all="ignore")
    table = np.random.default_rng(0).uniform(-1, 1, (ROWS, COLUMNS))
    y = table[:, 0] ** 3 + table[:, 1] * table[:, 2] + np.sin(3 * table[:, 3])
    on_columns, rows = primitive_set(column_div, np.cos, np.sin), []
    divisions = {"try/except": catching_div, "if": branching_div}
    sets = {name: primitive_set(div, math.cos, math.sin) for name, div in divisions.items()}
    for name, pset in (sets | {"NumPy": on_columns}).items():
        problem = dt.Problem.from_data(pset, table, y)
        archive = dt.train(problem, population=TREES, generations=21, max_height=10).archive
        for generation in (0, 20):
            trees = archive.population(gp.PrimitiveTree, pset, generation)
            ours = partial(problem.costs, trees, None, 1)
            plain = partial(by_rows, trees, sets.get(name, sets["if"]), table, y)
            np.testing.assert_allclose(ours()[:, 0], plain(), rtol=1e-6)
            others = [seconds(plain, 2), seconds(partial(by_columns, trees, on_columns, table, y))]
            others += [seconds(with_gplearn(trees, table, y))] if find_spec("gplearn") else []
            took, size = seconds(ours), np.mean(list(map(len, trees)))
            ratios = [f"{other / took:.1f}" for other in others]
            rows.append([name, generation, f"{size:.0f}", f"{1000 * took:.0f}", *ratios])
    headings = ["division", "generation", "nodes", "our ms", "row by row", "columns", "gplearn"]
    print_table(headings[: len(rows[0])], rows)


if __name__ == "__main__":
    main()
