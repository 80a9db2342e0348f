"""The generational loop, for any kind of DEAP individual."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np


def evolve(
    population: list[Any], toolbox: Any, generations: int, *, elites: int, first: int = 0
) -> Iterator[list[Any]]:
    """Yield each generation once it has been assessed, best individual first.

    Unlike `deap.algorithms.eaSimple`, this keeps elites and assesses everyone again in every
    generation, since fitness on old samples cannot be compared with fitness on new ones.

    Parameters
    ----------
    population
        Generation 0 or, to go on with a run, the assessed generation ``first - 1``.
    toolbox
        ``assess(population, generation)`` sets every fitness, ``breed(population, n)`` returns `n`
        offspring, and ``clone`` copies an individual.
    generations
        How many there are in all, counting generation 0.
    elites
        How many of the best pass unchanged into the next generation.
    """
    for generation in range(first, generations):
        if generation:
            children = toolbox.breed(population, len(population) - elites)
            population = [*map(toolbox.clone, population[:elites]), *children]
        toolbox.assess(population, generation)
        population = best_first(population)
        yield population


def best_first(population: Sequence[Any]) -> list[Any]:
    """Sort by the first objective, with NaN last. Equals keep their order."""
    return [population[index] for index in np.argsort(-merits(population), kind="stable").tolist()]


def merits(population: Sequence[Any]) -> np.ndarray:
    """Return each individual's first weighted objective: higher is better, and NaN is worst."""
    return np.fmax([individual.fitness.wvalues[0] for individual in population], -np.inf)
