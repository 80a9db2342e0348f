"""A DEAP toolbox for routing, to take into a loop of your own."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from deap import base, gp, tools

from deap_transfer.archive import Target
from deap_transfer.search import variation
from deap_transfer.search.individuals import Individual, random_seeds, random_subtrees
from deap_transfer.search.problem import Problem
from deap_transfer.search.settings import DEFAULT_HEIGHT, Settings
from deap_transfer.search.streams import Stream, sample_stream
from deap_transfer.ucarp.training import Fleets, Instances, problem


def toolbox(
    instance: Instances,
    vehicles: Fleets = None,
    *,
    seed: int = 0,
    settings: Settings | None = None,
    **options: Any,
) -> base.Toolbox:
    """Return a toolbox with the paper's operators, which runs in `algorithms.eaSimple` as it is.

    It has ``expr``, ``individual``, ``population``, ``select``, ``mate``, ``mutate``, ``evaluate``
    and a ``map`` that scores a whole population in one compiled call. ``resample()`` moves
    ``evaluate`` on to new samples; score every individual again after it. The attributes ``pset``
    and ``Individual`` are for `Archive` and `init_population`.

    `seed` decides the samples alone: like DEAP's, the operators draw from the global `random`.
    The `options` are those of `problem`.
    """
    settings = settings or Settings()
    routing = problem(instance, vehicles, **options)
    pset, evaluator = routing.pset, _Evaluator(routing, seed, settings.samples)
    box, height = base.Toolbox(), settings.max_height or DEFAULT_HEIGHT
    box.pset, box.Individual = pset, Individual
    box.register("expr", gp.genHalfAndHalf, pset, 1, min(5, height))
    box.register("individual", tools.initIterate, Individual, box.expr)
    box.register("population", _population, pset, height)
    box.register("select", variation.select, tournsize=settings.tournament_size)
    box.register("mate", variation.crossover, max_height=height)
    box.register("mutate", variation.mutate, expr=random_subtrees(pset), max_height=height)
    box.register("evaluate", evaluator.evaluate)
    box.register("resample", evaluator.resample)
    box.register("map", evaluator.map)
    return box


def _population(pset: gp.PrimitiveSet, max_height: int, n: int) -> list[Individual]:
    new_tree = random_seeds(Target(pset, max_height=max_height))
    return [Individual(new_tree()) for _ in range(n)]


class _Evaluator:
    def __init__(self, routing: Problem, seed: int, samples: int) -> None:
        self._routing, self._seed, self._samples, self._round = routing, seed, samples, 0

    def resample(self) -> None:
        self._round += 1

    def evaluate(self, individual: gp.PrimitiveTree) -> tuple[float]:
        return self._evaluate_all([individual])[0]

    def map(self, function: Callable[..., Any], *iterables: Iterable[Any]) -> Iterable[Any]:
        if getattr(function, "func", None) == self.evaluate:
            return self._evaluate_all(list(*iterables))
        return map(function, *iterables)

    def _evaluate_all(self, trees: list[gp.PrimitiveTree]) -> list[tuple[float]]:
        rng = sample_stream(Stream.TRAINING, self._seed, self._round)
        costs = self._routing.costs(trees, rng, self._samples)
        return [(mean,) for mean in costs.mean(axis=1).tolist()]
