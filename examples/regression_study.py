"""A study on your own DEAP problem: symbolic regression, where the curve to fit has changed.

Run this file, or: deap-transfer study run examples/regression_study.toml
"""

import operator
import random
from functools import partial
from pathlib import Path

import numpy as np
from deap import gp

from deap_transfer import Problem

POINTS_IN_A_SAMPLE = 10


def make_problem(coefficients, noise=0.1):
    """Fit a polynomial. The arguments are a scenario's `source` or `target` table."""
    pset = gp.PrimitiveSet("curve", 1)
    pset.renameArguments(ARG0="x")
    for function in (operator.add, operator.sub, operator.mul):
        pset.addPrimitive(function, 2)
    pset.addEphemeralConstant("constant", partial(random.uniform, -1, 1))

    def errors(trees, x, y):
        """Each tree's mean absolute error along the last axis of the points."""
        return np.array([np.abs(gp.compile(tree, pset)(x) - y).mean(axis=-1) for tree in trees])

    def costs(trees, rng, count):
        x = rng.uniform(-1, 1, (count, POINTS_IN_A_SAMPLE))
        return errors(trees, x, np.polyval(coefficients, x) + rng.normal(0, noise, x.shape))

    def test_costs(trees):
        x = np.linspace(-1, 1, 200)
        return errors(trees, x, np.polyval(coefficients, x))

    return Problem(pset, costs, test_costs)


if __name__ == "__main__":
    from deap_transfer.study import run_study, write_report

    results = run_study(Path(__file__).with_suffix(".toml"), "regression_study-results")
    print(results.summary.pivot(index="method", columns="measure", values="mean").round(3))
    print("Report:", write_report(results, "regression_study-results"))
