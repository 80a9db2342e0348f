"""A small noisy problem, and helpers for comparing runs on it."""

import numpy as np
from deap import gp

import deap_transfer as dt
from deap_transfer.kernel import arithmetic_set


def regression(goal=lambda x: x**3 + x):
    """A sample is one point; the cost is the error there."""
    pset = arithmetic_set("curve", ["x"])

    def errors(trees, points):
        functions = [gp.compile(tree, pset) for tree in trees]
        return np.abs([[f(x) - goal(x) for x in points.tolist()] for f in functions])

    return dt.Problem(
        pset,
        lambda trees, rng, count: errors(trees, rng.uniform(-1, 1, count)),
        lambda trees: errors(trees, np.linspace(-1, 1, 9)).mean(axis=1),
    )


def outcome(result):
    champions = list(map(str, result.champions))
    return result.test_cost, champions, list(result.logbook), result.archive.to_data()


class Interrupt(Exception):  # noqa: N818
    pass


def stop_at(generation):
    def on_generation(row):
        if row["gen"] == generation:
            raise Interrupt

    return on_generation
