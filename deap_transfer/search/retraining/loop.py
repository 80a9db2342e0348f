"""The search of `retrain`: the sources' good trees, new phenotypes only, successive halving."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np

from deap_transfer.archive import Target
from deap_transfer.errors import InputError
from deap_transfer.search.checkpoint import State
from deap_transfer.search.individuals import Individual, cost_of, set_costs
from deap_transfer.search.problem import Problem, Stream, Trees, sample_stream
from deap_transfer.search.retraining import sources, statistics
from deap_transfer.search.retraining.halving import Round, price, race
from deap_transfer.search.retraining.novelty import Novelty
from deap_transfer.search.retraining.schedule import MIN_BUDGET, make_schedule
from deap_transfer.search.scoring import summable
from deap_transfer.search.settings import Settings
from deap_transfer.search.trainer import Setup, Trainer

_SEEDED_SHARE = 0.75  # of generation 0; the random rest is what survives a useless source
_SCREENING_SHARE = 0.25  # of the budget, at most

_Runner = Individual  # where older pickles of a result look for its trees


class BudgetedSearch(Trainer):
    """A run that ends when its evaluations are spent.

    While it breeds, a tree's fitness is the estimate that ranks it. What is recorded is its
    mean cost as it was measured.
    """

    def __init__(self, problem: Problem, settings: Settings, setup: Setup, budget: int) -> None:
        if problem.behaviour_cost > budget - MIN_BUDGET / 2:
            raise InputError(f"the budget must be at least {problem.behaviour_cost + MIN_BUDGET}")
        self.schedule = schedule = make_schedule(budget - problem.behaviour_cost, problem.noisy)
        settings = settings.replace(
            population=schedule.survivors + schedule.offspring,
            generations=schedule.generations,
            elites=schedule.survivors,
        )
        super().__init__(problem, settings, setup)
        self.budget, self.reserve = budget, schedule.reserve
        self.score.evaluations = problem.behaviour_cost
        self.novelty, self.screening_samples = Novelty(problem), schedule.first[0].samples
        self.archive.key = attrgetter("estimate")

    @property
    def left(self) -> int:
        """The evaluations that are not yet spent."""
        return self.budget - self.score.evaluations

    def is_searching(self) -> bool:
        """Tell whether the next generation is one that looks for new trees."""
        needed = self.schedule.price if self.problem.noisy else 1
        return not self.logbook or (
            len(self.logbook) < self.schedule.generations - self.problem.noisy
            and self.left - self.reserve >= needed
            and self.stop() is None
        )

    def populate(self, screen: Callable[[Trees], np.ndarray]) -> list[Any]:
        """Return the sources' candidates for generation 0. `begin` picks from them."""
        spare = (
            self.budget - self.problem.behaviour_cost - self.reserve - price(self.schedule.first)
        )
        affordable = int(min(_SCREENING_SHARE * self.budget, spare)) // self.screening_samples

        def evaluate(trees: Trees) -> list[Any]:
            nonlocal affordable
            scored = (
                list(screen(list(map(self.container, trees[:affordable])))) if affordable else []
            )
            affordable -= len(scored)
            return scored + [(np.nan,)] * (len(trees) - len(scored))

        target = Target(
            self.problem.pset,
            max_height=self.settings.max_height,
            rename=self.setup.rename,
            evaluate=evaluate,
            weights=self.container.fitness_class.weights,
        )
        trees = sources.seeds(self.setup.sources, target, self._seeded_places)
        target.report()
        return [self.container(t) for t in trees if len(t) <= (self.settings.max_size or len(t))]

    @property
    def _seeded_places(self) -> int:
        return round(_SEEDED_SHARE * self.schedule.first[0].trees)

    def begin(self, *, identify: bool) -> None:
        super().begin(identify=identify)
        seeds, new_tree = self.novelty.pick(self.population, self._seeded_places), self.tree_maker()
        self.population = seeds + self.novelty.collect(
            lambda n: (self.container(new_tree()) for _ in range(n)),
            self.schedule.first[0].trees - len(seeds),
        )

    def breed(self, population: list[Any], n: int) -> list[Any]:
        parents = population[: self.schedule.survivors]
        set_costs(parents, [tree.estimate for tree in parents])
        offspring = min(self.schedule.offspring, self.left - self.reserve)
        return self.novelty.collect(partial(self.breeder.children, parents), offspring)

    def assess(self, population: list[Any], generation: int) -> None:
        survivors = population[: self.schedule.survivors if generation else 0]
        references, offspring = survivors[: self.schedule.references], population[len(survivors) :]
        entrants = references + offspring
        if self.problem.noisy:
            rounds = self.schedule.regular if generation else self.schedule.first
            costs = self.race(entrants, rounds, generation, len(references))
        else:
            costs = self.score(
                entrants, sample_stream(Stream.TRAINING, self.seed, generation, 0), 1
            )
        totals = np.array([tree.total for tree in survivors], float)
        counts = np.array([tree.samples for tree in survivors], int)
        sums = np.nansum(costs, axis=1) if self.problem.noisy else costs[:, 0]
        for tree, measured in zip(entrants, sums.tolist(), strict=True):
            tree.measured += measured
        costs = costs if self.problem.noisy else summable(costs)
        with np.errstate(invalid="ignore"):
            ranked = statistics.rank(totals, counts, costs, len(references))
        for tree, *record in zip(population, *(each.tolist() for each in ranked), strict=True):
            tree.total, tree.samples, tree.estimate = record
        set_costs(population, [tree.estimate for tree in population])

    def race(
        self, entrants: list[Any], rounds: list[Round], generation: int, references: int
    ) -> np.ndarray:
        def sample(running: np.ndarray, samples: int, number: int) -> np.ndarray:
            rng = sample_stream(Stream.TRAINING, self.seed, generation, number)
            return self.score([entrants[index] for index in running], rng, samples)

        return race(sample, rounds, references)

    def record(self, population: list[Any]) -> None:
        set_costs(population, [tree.measured / tree.samples for tree in population])
        super().record(population)

    def recipe(self) -> dict[str, Any]:
        return {"budget": self.budget} | super().recipe()

    def state(self, lean: bool) -> State:
        state = super().state(lean)
        state.memory = {
            "tried": sorted(self.novelty.tried),
            "records": [
                (tree.total.hex(), tree.samples, tree.measured.hex(), tree.estimate.hex())
                for tree in self.population
            ],
        }
        return state

    def restore(self, state: State) -> None:
        super().restore(state)
        if self.archive.final.keys is None:  # version 1 stored the estimates as fitness
            self.archive._generations = [
                replace(each, keys=tuple(fitness[0] for fitness in each.fitnesses))
                for each in self.archive.generations
            ]
        self.archive.key = attrgetter("estimate")
        try:
            self.novelty = Novelty(self.problem, state.memory["tried"])
            for tree, record in zip(self.population, state.memory["records"], strict=True):
                # Version 1 has no measured costs, and its fitness is the estimate.
                total, samples, measured, estimate = [*record, record[0], cost_of(tree).hex()][:4]
                tree.total, tree.samples = float.fromhex(total), max(1, int(samples))
                tree.measured, tree.estimate = float.fromhex(measured), float.fromhex(estimate)
        except (LookupError, TypeError, ValueError):
            raise InputError("the checkpoint's record of costs is damaged") from None
