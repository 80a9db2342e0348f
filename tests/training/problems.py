"""Small problems, and helpers for comparing runs on them."""

import random

import numpy as np
from deap import gp

import deap_transfer as dt
from deap_transfer.kernel import arithmetic_set

PSET = arithmetic_set("curve", ["x"])


def distance_to_37(tree):
    return (abs(gp.compile(tree, PSET)(2.0) - 37),)


def noisy_size(tree):
    return (len(tree) + random.random() + np.random.random(),)


def exact(evaluate=distance_to_37, **options):
    return dt.Problem.from_evaluator(PSET, evaluate, **options)


def archive_of(pset, *texts):
    return dt.Archive.from_population([dt.parse(text, pset) for text in texts], pset)


def every_tree(result):
    return [record.tree for generation in result.archive.generations for record in generation]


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
