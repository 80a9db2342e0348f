"""The end of `retrain`: the best new trees meet the old champion, and the winner is pruned."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from deap_transfer.archive import Archive
from deap_transfer.errors import InputError
from deap_transfer.search.checkpoint import State
from deap_transfer.search.individuals import cost_of, digest, set_costs
from deap_transfer.search.problem import CaseCosts, Problem, Stream, sample_stream
from deap_transfer.search.result import Gain, Result
from deap_transfer.search.retraining import sources, statistics
from deap_transfer.search.retraining.halving import Round
from deap_transfer.search.retraining.loop import BudgetedSearch
from deap_transfer.search.scoring import summable
from deap_transfer.search.settings import MAX_HEIGHT, Settings, Stop, reason_to_stop, within_limits
from deap_transfer.search.trainer import Setup

# By how many standard errors a new tree must beat the old one. A leader on noisy costs has met
# many fresh samples and is seldom worse; a leader on a few rows is often overfitted.
_MARGIN_ON_SAMPLES, _MARGIN_ON_DATA = 1.0, 1.645
_VALIDATED = 4  # how many new trees are scored on validation data
_PRUNING_SHARE = 0.25  # of a noisy problem's reserve
_LEAST_FOR_PRUNING = 48  # evaluations; fewer could not check one cut


class Retrainer(BudgetedSearch):
    """The search, and the choice of its result."""

    def __init__(self, problem: Problem, settings: Settings, setup: Setup, budget: int) -> None:
        self.whole = problem  # `self.problem` may leave out validation data
        self.validate: CaseCosts | None = None
        if problem.hold_out is not None and not problem.noisy:
            problem, self.validate = problem.hold_out(sample_stream(Stream.VALIDATION, setup.seed))
        super().__init__(problem, settings, setup, budget)
        if not problem.noisy and (self.validate or problem.behaviour):
            self.reserve = self.schedule.offspring // 2
        self.old: Any = None
        self.gain: Gain | None = None
        self.had_final = False
        self.chooses = True  # a run that began before there was a choice ends without one

    def is_over(self) -> bool:
        return self.had_final if self.problem.noisy else not self.is_searching()

    def breed(self, population: list[Any], n: int) -> list[Any]:
        return super().breed(population, n) if self.is_searching() else []

    def assess(self, population: list[Any], generation: int) -> None:
        if not self.is_searching():
            self._run_final(population, generation)
            return
        super().assess(population, generation)
        if not generation:
            self._find_old(population)

    def _find_old(self, population: list[Any]) -> None:
        """Of several champions, the old tree is the one that does best on the new problem."""
        most = self.schedule.survivors
        found = sources.champions(self.setup.sources, self.problem, self.setup.rename, most)
        if not (champions := list(map(self.container, found))):
            return
        if self.problem.noisy:
            estimates = {digest(tree): tree.estimate for tree in population}
            costs = [estimates.get(digest(tree), np.inf) for tree in champions]
        else:
            costs = self._exact_costs(champions).tolist()
        self.old = champions[int(np.argmin(costs))]

    def _exact_costs(self, trees: list[Any]) -> np.ndarray:
        return summable(self.score(trees, sample_stream(Stream.TRAINING, self.seed), 1)[:, 0])

    def _choose(
        self, trees: list[Any], costs: np.ndarray, old: Any, margin: float, rivals: int
    ) -> Any:
        """Return one of the `trees`, given their `costs`, or the old tree, given its own."""
        limits = self.settings
        if limits.max_height == Settings.max_height:  # DEAP's own runs grow far taller trees
            limits = dataclasses.replace(limits, max_height=MAX_HEIGHT)
        rival = old if self.old is not None and within_limits(self.old, limits) else None
        with np.errstate(invalid="ignore"):
            row = statistics.choose(costs, list(map(len, trees)), rival, margin)
            if self.old is not None:
                self.gain = statistics.gain(old if row < 0 else costs[row], old, rivals)
        return self.old if row < 0 else trees[row]

    def _run_final(self, population: list[Any], generation: int) -> None:
        """Estimates flatter those who lead by luck, so only new samples count here."""
        spendable = min(self.left, self.reserve + self.schedule.price) - self._for_pruning()
        rounds, old = self.schedule.final(spendable), []
        if self.old is not None:  # it takes one place in every round
            old, rounds = [self.old], [Round(trees - 1, samples) for trees, samples in rounds]
            population[:] = (old + _without(self.old, population))[: len(population)]
        finalists = population[: len(old) + rounds[0].trees]
        costs = self.race(finalists, rounds, generation, len(old))
        with np.errstate(invalid="ignore"):
            means = np.nanmean(costs - statistics.difficulty(costs), axis=1).tolist()
        for tree, own, mean in zip(finalists, costs, means, strict=True):
            met = own[~np.isnan(own)]
            tree.measured, tree.samples, tree.estimate = float(met.sum()), len(met), mean
        for tree in population[len(finalists) :]:
            tree.estimate = max(tree.estimate, *means)
        if self.chooses:
            last = [row for row in range(len(old), len(costs)) if not np.isnan(costs[row, -1])]
            trees = [finalists[row] for row in last]
            winner = self._choose(trees, costs[last], costs[0], _MARGIN_ON_SAMPLES, rounds[0].trees)
            winner.estimate = min(means)
            population.sort(key=lambda tree: tree is not winner)
        set_costs(population, [tree.estimate for tree in population])
        self.had_final = True

    def _for_pruning(self) -> int:
        share = round(_PRUNING_SHARE * self.reserve)
        prunes = self.chooses and self.problem.behaviour and share >= _LEAST_FOR_PRUNING
        return share if prunes else 0

    def _choose_exactly(self) -> Any:
        """Choose by validation data if there is any, and else by the training cost."""
        old = [] if self.old is None else [self.old]
        if self.validate is None:
            trees = self.population
            costs = self._exact_costs(trees + old)[:, None]
        else:
            # Early champions are less overfitted than the last.
            picks = np.linspace(len(self.champions) - 1, 0, _VALIDATED).round().astype(int)
            trees = [self.champions[index] for index in picks]
            if self.problem.finish is not None:  # the old tree may need only to be scaled anew
                trees += [tree.copied() for tree in old]
            trees = list({digest(tree): tree for tree in trees}.values())
            costs = summable(self.validate([*map(self.finished, trees), *old]))
            self.score.evaluations += len(costs)
        margin = _MARGIN_ON_DATA if costs.shape[1] > 1 else 1.0  # on one case, any lead is 1
        return self._choose(trees, costs[: len(trees)], costs[-1], margin, len(trees))

    def result(self) -> Result:
        leader, stopped = self.population[0], self.stop()
        winner = leader if self.problem.noisy or not self.chooses else self._choose_exactly()
        if self.problem.noisy and self.old is not None and digest(winner) == digest(self.old):
            winner = self.old  # a resumed run has a copy
        best = self.container(winner)
        if self.chooses and winner is not self.old:
            best = self.container(self._pruned(winner))
        best.estimate = leader.estimate
        cost = self.score.known.get(digest(winner), cost_of(leader))
        set_costs([best], [cost])
        self.archive.finish([best, *_without(winner, self.population)][: len(self.population)])
        self.archive.key = None  # It reads an attribute that only this run's trees have.
        self.logbook[-1].update(evaluations=self.score.evaluations, best=cost)
        champions = [*map(self.finished, self.champions[:-1]), best]
        result = self.result_of(champions, stopped)
        if self.old is None:
            return result
        old_test_cost = result.test_cost if best == self.old else self.test_cost(self.old)
        old = self.old.copied()
        return dataclasses.replace(result, old=old, old_test_cost=old_test_cost, gain=self.gain)

    def _pruned(self, tree: Any) -> Any:
        if self.whole.behaviour is not None:
            counted = dataclasses.replace(self.whole, costs=self._counted)
            tree = counted.prune(tree, budget=self.left, seed=self.seed)
        return tree if self.whole.finish is None else self.whole.finish(tree)

    def _counted(self, trees: Any, rng: np.random.Generator, count: int) -> np.ndarray:
        if self.problem is self.whole:
            return self.score(trees, rng, count)
        self.score.evaluations += len(trees) * count
        return self.whole.costs(trees, rng, count)

    def stop(self) -> Stop | None:
        searched = self.logbook.select("best")[: len(self.logbook) - self.had_final]
        return reason_to_stop(self.settings, searched, bool(self.problem.negated))

    def state(self, lean: bool) -> State:
        state = super().state(lean)
        state.memory["final"] = self.had_final
        if self.chooses:
            pset = self.problem.pset
            old = self.old and Archive.from_population([self.container(self.old)], pset).to_data()
            state.memory |= {
                "old": old,
                "gain": self.gain and [repr(each) for each in self.gain if each is not None],
            }
        return state

    def restore(self, state: State) -> None:
        super().restore(state)
        memory = state.memory
        self.had_final = bool(memory.get("final", len(state.log) == self.schedule.generations))
        self.had_final &= self.problem.noisy
        self.chooses = "old" in memory
        if not self.chooses:
            self.reserve = self.schedule.reserve
        if memory.get("old"):
            old = Archive.from_data(memory["old"])
            self.old = old.population(self.container, self.problem.pset)[0]
        try:
            self.gain = Gain(*map(float, memory["gain"])) if memory.get("gain") else None
        except (TypeError, ValueError):
            raise InputError("the checkpoint's record of the gain is damaged") from None


def _without(unwanted: Any, trees: list[Any]) -> list[Any]:
    key = digest(unwanted)
    return [tree for tree in trees if digest(tree) != key]
