"""Retraining on a budget: good trees of the source, new behaviours only, and racing."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np

from deap_transfer.archive import Archive, Record, Target
from deap_transfer.errors import InputError
from deap_transfer.io.files import StrPath
from deap_transfer.methods.base import Source, archives_of
from deap_transfer.search.individuals import Individual, random_trees
from deap_transfer.search.problem import Problem, Stream, require_problem, sample_stream
from deap_transfer.search.retraining.novelty import Novelty
from deap_transfer.search.retraining.plan import DEFAULT_BUDGET, MIN_BUDGET, check_budget, make_plan
from deap_transfer.search.retraining.race import Heat, hardness, noise, race
from deap_transfer.search.settings import Settings
from deap_transfer.search.training import Result, Row, Trainer

if TYPE_CHECKING:
    from deap_transfer.search.checkpoint import State

_SEEDED_SHARE = 0.75  # of generation 0; the random rest is what survives a useless source
_TREES_READ_PER_SEED = 2.5  # most of a source's good trees behave alike
_VARIATION = {"tournament_size": 3, "crossover": 0.85, "mutation": 0.15}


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
        Its `best` won a last race among the survivors. The costs in its logbook and archive are
        cautious estimates: a tree's mean so far, plus one standard error.
    """
    require_problem(problem)
    check_budget(budget)
    archives = [] if source is None or source == [] else archives_of(source)
    if problem.negated is None and any(w > 0 for each in archives for w in each.weights[:1]):
        raise InputError(
            "the source run maximised its fitness; say whether this one does too, "
            "with Problem.from_evaluator(..., maximise=True) or maximise=False"
        )
    retrainer = _Retrainer(problem, budget, seed, max_height, keep)
    return retrainer.run(lambda: retrainer.seeded_by(archives, rename), on_generation, checkpoint)


class _Runner(Individual):
    """A tree with the sum and the number of its costs so far."""

    total = 0.0
    samples = 0


class _Retrainer(Trainer):
    def __init__(
        self, problem: Problem, budget: int, seed: int, max_height: int, keep: int | None
    ) -> None:
        if problem.behaviour_cost > budget - MIN_BUDGET / 2:
            raise InputError(f"the budget must be at least {problem.behaviour_cost + MIN_BUDGET}")
        self.budget, self.plan = budget, make_plan(budget - problem.behaviour_cost, problem.noisy)
        settings = Settings(max_height=max_height, keep=keep).replace(
            population=self.plan.survivors + self.plan.regular[0].contenders,
            generations=self.plan.generations,
            elites=self.plan.survivors,
            **_VARIATION,
        )
        super().__init__(problem, settings, seed)
        self.evaluations = problem.behaviour_cost
        self.novelty = Novelty(problem)
        self._population: list[Any] = []

    def seeded_by(self, archives: list[Archive], rename: Mapping[str, str] | None) -> list[Any]:
        size, pset = self.plan.opening[0].contenders, self.problem.pset
        height = self.settings.max_height
        wanted, target = round(_SEEDED_SHARE * size), Target(pset, max_height=height, rename=rename)
        trees = target.bind_records(_by_rank(archives), round(_TREES_READ_PER_SEED * wanted))
        seeds = self.novelty.pick(list(map(_Runner, trees)), wanted)
        target.report()
        new_tree = random_trees(pset, height)
        others = size - len(seeds)
        return seeds + self.novelty.collect(
            lambda n: [_Runner(new_tree()) for _ in range(n)], others
        )

    def breed(self, population: list[Any], n: int) -> list[Any]:
        if self._is_final(len(self.logbook)):
            return []
        parents, brood = population[: self.plan.survivors], self.plan.regular[0].contenders
        return self.novelty.collect(lambda n: self.breeder(parents, n), brood)

    def assess(self, population: list[Any], generation: int) -> None:
        if self._is_final(generation):
            self._run_final(population, generation)
            return
        plan = self.plan
        heats, pacers = (plan.regular, plan.pacers) if generation else (plan.opening, 0)
        entrants = population[:pacers] + population[-heats[0].contenders :]
        costs = self._race(entrants, heats, generation, pacers)
        if pacers:
            usual = np.array([pacer.total / pacer.samples for pacer in entrants[:pacers]])
            extra = hardness(costs[:pacers], usual)
            # Leaders have been lucky. Moving the old records to the level of the new samples,
            # and not the other way round, keeps that luck from adding up over the generations.
            level = float(extra.mean())
            for survivor in population[: plan.survivors]:
                survivor.total += level * survivor.samples
            costs -= extra - level
        else:
            costs -= hardness(costs)
        ran = ~np.isnan(costs)
        for entrant, total, samples in zip(
            entrants, np.nansum(costs, axis=1).tolist(), ran.sum(axis=1).tolist(), strict=True
        ):
            entrant.total += total
            entrant.samples += samples
        self._estimate(population, noise(costs))

    @staticmethod
    def _estimate(population: list[Any], spread: float) -> None:
        """A tree that has done exactly as another has is most likely its twin, and ranks last."""
        estimates: dict[tuple[float, int], float] = {}
        twins = []
        for tree in population:
            if (tree.total, tree.samples) in estimates:
                twins.append(tree)
                continue
            estimate = tree.total / tree.samples + spread / tree.samples**0.5
            estimates[tree.total, tree.samples] = estimate
            tree.fitness.values = (estimate,)
        worst = max(estimates.values())
        for tree in twins:
            tree.fitness.values = (worst,)

    def _run_final(self, population: list[Any], generation: int) -> None:
        """Estimates flatter those who lead by luck, so only new samples count here."""
        finalists = population[: self.plan.final[0].contenders]
        costs = self._race(finalists, self.plan.final, generation)
        means = np.nanmean(costs - hardness(costs), axis=1).tolist()
        for tree, mean in zip(finalists, means, strict=True):
            tree.fitness.values = (mean,)
        for tree in population[len(finalists) :]:
            tree.fitness.values = (max(*tree.fitness.values, *means),)

    def _race(
        self, entrants: list[Any], heats: list[Heat], generation: int, pacers: int = 0
    ) -> np.ndarray:
        heat_numbers = count()

        def sample(running: np.ndarray, samples: int) -> np.ndarray:
            rng = sample_stream(Stream.TRAINING, self.seed, generation, next(heat_numbers))
            return self.costs([entrants[index] for index in running], rng, samples)

        return race(sample, heats, pacers)

    def _is_final(self, generation: int) -> bool:
        return bool(self.plan.final) and generation == self.plan.generations - 1

    def record(self, population: list[Any]) -> None:
        super().record(population)
        self._population = population

    def recipe(self) -> dict[str, Any]:
        return {"budget": self.budget} | super().recipe()

    def state(self) -> State:
        state = super().state()
        state.memory = {
            "tried": sorted(self.novelty.tried),
            "records": [(tree.total.hex(), tree.samples) for tree in self._population],
        }
        return state

    def restore(self, state: State, path: StrPath) -> list[Any]:
        trees, population = super().restore(state, path), []
        try:
            self.novelty = Novelty(self.problem, state.memory["tried"])
            for tree, (total, samples) in zip(trees, state.memory["records"], strict=True):
                population.append(runner := _Runner(tree))
                runner.fitness = tree.fitness
                runner.total, runner.samples = float.fromhex(total), int(samples)
        except (KeyError, TypeError, ValueError):
            raise InputError("the checkpoint's record of the races is damaged", path) from None
        return population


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
