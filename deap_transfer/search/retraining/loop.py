"""Retraining on a budget: good trees of the source, new phenotypes only, successive halving."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from deap_transfer.archive import Archive, Record, Target
from deap_transfer.errors import InputError
from deap_transfer.io.files import StrPath
from deap_transfer.methods.base import Source, archives_of
from deap_transfer.search.checkpoint import State
from deap_transfer.search.individuals import Individual, random_trees, set_costs
from deap_transfer.search.problem import Problem, Stream, require_problem, sample_stream
from deap_transfer.search.retraining.halving import Round, difficulty, noise, race
from deap_transfer.search.retraining.novelty import Novelty
from deap_transfer.search.retraining.schedule import (
    DEFAULT_BUDGET,
    MIN_BUDGET,
    check_budget,
    make_schedule,
)
from deap_transfer.search.settings import Settings
from deap_transfer.search.training import Result, Row, Trainer

_SEEDED_SHARE = 0.75  # of generation 0; the random rest is what survives a useless source
_TREES_READ_PER_SEED = 2.5  # most of a source's good trees behave alike


def retrain(
    problem: Problem,
    source: Source | None = None,
    *,
    budget: int = DEFAULT_BUDGET,
    seed: int = 0,
    max_height: int = Settings.max_height,
    rename: Mapping[str, str] | None = None,
    keep: int | None = None,
    on_generation: Callable[[Row], object] | None = None,
    checkpoint: StrPath | None = None,
) -> Result:
    """Find a good tree for a problem within a budget, starting from what an earlier run found.

    Parameters
    ----------
    problem
        The new problem. `Problem.from_evaluator` makes one of a DEAP evaluator.
    source
        The `Archive` of an earlier run, a list of them, or None to start from random trees.
    budget
        The most evaluations (trees x samples) to spend, everything but the test included.
    rename
        Maps names in the source to names in the problem's primitive set.
    seed, max_height, keep, on_generation, checkpoint
        As for `train`.

    Returns
    -------
    Result
        Its `best` did best of the survivors on new samples. The costs in its logbook and archive
        are cautious estimates: a tree's mean so far, plus one standard error.
    """
    require_problem(problem)
    check_budget(budget)
    archives = [] if source is None or source == [] else archives_of(source)
    if problem.negated is None and any(w > 0 for each in archives for w in each.weights[:1]):
        raise InputError(
            "the source run maximised its fitness; say whether this one does too, "
            "with Problem.from_evaluator(..., maximise=True) or maximise=False"
        )
    limits = Settings(max_height=max_height, keep=keep, tournament_size=3, crossover=0.85)
    retrainer = _Retrainer(problem, budget, seed, limits)
    return retrainer.run(lambda: retrainer.seeded_by(archives, rename), on_generation, checkpoint)


class _Retrainer(Trainer):
    def __init__(self, problem: Problem, budget: int, seed: int, limits: Settings) -> None:
        if problem.behaviour_cost > budget - MIN_BUDGET / 2:
            raise InputError(f"the budget must be at least {problem.behaviour_cost + MIN_BUDGET}")
        self.schedule = schedule = make_schedule(budget - problem.behaviour_cost, problem.noisy)
        settings = limits.replace(
            population=schedule.survivors + schedule.regular[0].trees,
            generations=schedule.generations,
            elites=schedule.survivors,
        )
        super().__init__(problem, settings, seed)
        self.budget, self.evaluations = budget, problem.behaviour_cost
        self.novelty = Novelty(problem)

    def seeded_by(self, archives: list[Archive], rename: Mapping[str, str] | None) -> list[Any]:
        size, pset = self.schedule.first[0].trees, self.problem.pset
        height = self.settings.max_height
        wanted, target = round(_SEEDED_SHARE * size), Target(pset, max_height=height, rename=rename)
        trees = target.bind_records(_by_rank(archives), round(_TREES_READ_PER_SEED * wanted))
        seeds = self.novelty.pick(list(map(Individual, trees)), wanted)
        target.report()
        new, rest = random_trees(pset, height), size - len(seeds)
        return seeds + self.novelty.collect(lambda n: [Individual(new()) for _ in range(n)], rest)

    def breed(self, population: list[Any], n: int) -> list[Any]:
        if self._is_final(len(self.logbook)):
            return []
        parents, offspring = population[: self.schedule.survivors], self.schedule.regular[0].trees
        return self.novelty.collect(lambda n: self.breeder(parents, n), offspring)

    def assess(self, population: list[Any], generation: int) -> None:
        if self._is_final(generation):
            return self._run_final(population, generation)
        rounds = self.schedule.regular if generation else self.schedule.first
        references = population[: self.schedule.references if generation else 0]
        entrants = references + population[-rounds[0].trees :]
        costs = self._race(entrants, rounds, generation, len(references))
        if references:
            usual = np.array([tree.total / tree.samples for tree in references])
            extra = difficulty(costs[: len(references)], usual)
            # Leaders have been lucky. Moving the old totals to the level of the new samples,
            # and not the other way round, keeps that luck from adding up over the generations.
            level = float(extra.mean())
            for survivor in population[: self.schedule.survivors]:
                survivor.total += level * survivor.samples
            costs -= extra - level
        else:
            costs -= difficulty(costs)
        totals, counts = np.nansum(costs, axis=1), (~np.isnan(costs)).sum(axis=1)
        for entrant, total, samples in zip(entrants, totals.tolist(), counts.tolist(), strict=True):
            entrant.total += total
            entrant.samples += samples
        return set_costs(population, _estimates(population, noise(costs)))

    def _run_final(self, population: list[Any], generation: int) -> None:
        """Estimates flatter those who lead by luck, so only new samples count here."""
        count = self.schedule.final[0].trees
        costs = self._race(population[:count], self.schedule.final, generation)
        means = np.nanmean(costs - difficulty(costs), axis=1).tolist()
        others = [max(*tree.fitness.values, *means) for tree in population[count:]]
        set_costs(population, means + others)

    def _race(
        self, entrants: list[Any], rounds: list[Round], generation: int, references: int = 0
    ) -> np.ndarray:
        def sample(running: np.ndarray, samples: int, number: int) -> np.ndarray:
            rng = sample_stream(Stream.TRAINING, self.seed, generation, number)
            return self.costs([entrants[index] for index in running], rng, samples)

        return race(sample, rounds, references)

    def _is_final(self, generation: int) -> bool:
        return bool(self.schedule.final) and generation == self.schedule.generations - 1

    def recipe(self) -> dict[str, Any]:
        return {"budget": self.budget} | super().recipe()

    def state(self) -> State:
        state = super().state()
        state.memory = {
            "tried": sorted(self.novelty.tried),
            "records": [(tree.total.hex(), tree.samples) for tree in self.population],
        }
        return state

    def restore(self, state: State, path: StrPath) -> list[Any]:
        population: list[Any] = super().restore(state, path)
        try:
            self.novelty = Novelty(self.problem, state.memory["tried"])
            for tree, (total, samples) in zip(population, state.memory["records"], strict=True):
                tree.total, tree.samples = float.fromhex(total), int(samples)
        except (KeyError, TypeError, ValueError):
            raise InputError("the checkpoint's record of costs is damaged", path) from None
        return population


def _estimates(population: list[Any], spread: float) -> list[float]:
    """Return each mean plus one standard error. A likely duplicate of another tree ranks last."""
    first = {(tree.total, tree.samples): tree for tree in reversed(population)}
    own = {id(tree): total / n + spread / n**0.5 for (total, n), tree in first.items()}
    worst = max(own.values())
    return [own.get(id(tree), worst) for tree in population]


def _by_rank(archives: list[Archive]) -> Iterator[Record]:
    """The best tree of every generation, latest first, then every second best, and so on.

    A final generation has converged. The earlier ones hold what else was once promising.
    """
    generations = [each for archive in archives for each in archive.generations]
    generations.sort(key=lambda generation: -generation.number)
    seen = set()
    for rank in range(max(map(len, generations), default=0)):
        for record in (each.at_rank(rank) for each in generations if rank < len(each)):
            if record.trees not in seen:
                seen.add(record.trees)
                yield record
