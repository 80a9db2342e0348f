"""The end of `retrain`: the best new trees meet the old one, and the winner is pruned."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from deap_transfer.racing.estimates import summable
from deap_transfer.racing.halving import Pace, Round, race
from deap_transfer.racing.population import Member
from deap_transfer.search.loop import Ending
from deap_transfer.search.problem import CaseCosts, Trees
from deap_transfer.search.result import Gain
from deap_transfer.search.retraining import statistics
from deap_transfer.search.scoring import Scorer
from deap_transfer.search.setup import Setup
from deap_transfer.search.state import State
from deap_transfer.search.streams import Stream, sample_stream
from deap_transfer.trees.grammar import digest, size_of, trees_of

# By how many standard errors a new tree must beat the old one. The best of several near equals has
# been lucky, and a leader on a few rows is often overfitted.
_MARGIN = 1.645
_VALIDATED = 4  # how many new trees are scored on validation data
_PRUNING_SHARE = 0.25  # of a noisy problem's reserve
_LEAST_FOR_PRUNING = 48  # evaluations; fewer could not check one cut


class _Trial(NamedTuple):
    """The costs of some finalists and, in a last row, of the old tree if there is one."""

    finalists: list[Any]
    costs: np.ndarray  # [tree, sample or case]
    margin: float
    rivals: int  # how many trees the finalists were picked from on these costs


class Final:
    """Chooses the result on samples or cases that the search has not seen.

    Attributes
    ----------
    reserve
        The evaluations that the search must leave.
    """

    def __init__(self, setup: Setup, pace: Pace, budget: int, validate: CaseCosts | None) -> None:
        self._setup, self._pace, self._budget = setup, pace, budget
        self._validate, self.reserve, problem = validate, pace.reserve, setup.problem
        if not problem.noisy and (self._validate or problem.behaviour):
            self.reserve = pace.offspring // 2

    def choose(self, state: State, score: Scorer) -> Ending:
        """Return the old tree unless a new one clearly beats it, and the rest of the population."""
        old = state.old = state.old or next(iter(self._setup.old_trees), None)
        olds = [] if old is None else [old]
        compare = self._race if score.problem.noisy else self._compare_exactly
        finalists, costs, margin, rivals = compare(state, score, olds)
        may_stay = old is not None and all(map(self._setup.given_limits.allow, trees_of(old)))
        with np.errstate(invalid="ignore"):
            sizes, to_beat = list(map(size_of, finalists)), costs[-1] if may_stay else None
            row = statistics.choose(costs[: len(finalists)], sizes, to_beat, margin)
            gain = Gain.between(costs[row], costs[-1], rivals) if olds else None
        winner, leader = [*finalists, *olds][row], state.population[0]
        key = digest(winner)
        cost = (
            float(costs[row].mean())
            if score.problem.noisy
            else state.ledger.known.get(key, leader.cost)
        )
        best = winner if row < 0 else self._pruned(winner, state, score)
        others = [each for each in state.population if digest(each.individual) != key]
        population = [Member(best, cost, leader.estimate), *others]
        return Ending(population[: len(state.population)], gain)

    def _race(self, state: State, score: Scorer, olds: list[Any]) -> _Trial:
        """Estimates flatter those who lead by luck, so only new samples count here."""
        for_pruning = round(_PRUNING_SHARE * self.reserve)
        if not score.problem.behaviour or for_pruning < _LEAST_FOR_PRUNING:
            for_pruning = 0
        left = min(self._budget - state.ledger.evaluations, self.reserve + self._pace.price)
        keys = set(map(digest, olds))
        new = [each.individual for each in state.population if digest(each.individual) not in keys]
        new = new or [state.population[0].individual]
        rounds = [  # the old tree takes one place in each
            Round(min(trees - len(olds), len(new)), samples)
            for trees, samples in self._pace.final(left - for_pruning)
        ]
        entrants = olds + new[: rounds[0].trees]
        costs = race(score.in_rounds(len(state.log)), entrants, rounds, len(olds))
        last = [row for row in range(len(olds), len(costs)) if not np.isnan(costs[row, -1])]
        rows = last + [0] * len(olds)
        return _Trial([entrants[row] for row in last], costs[rows], _MARGIN, rounds[0].trees)

    def _compare_exactly(self, state: State, score: Scorer, olds: list[Any]) -> _Trial:
        """Compare on the validation cases if there are any, and else on the training cost."""
        if self._validate is None:
            trees = [each.individual for each in state.population]
            costs = score(trees + olds, sample_stream(Stream.TRAINING, score.seed), 1)
        else:
            # Early champions are less overfitted than the last.
            picks = np.linspace(len(state.champions) - 1, 0, _VALIDATED).round().astype(int)
            trees = [state.champions[index].individual for index in picks]
            finish = score.problem.finish
            trees = list({digest(tree): tree for tree in trees}.values())
            costs = self._validate([*(map(finish, trees) if finish else trees), *olds])
            state.ledger.evaluations += len(costs)
        # With a single cost to compare, any gain counts as one standard error, and must do.
        margin = _MARGIN if costs.shape[1] > 1 else 1.0
        return _Trial(trees, summable(costs), margin, len(trees))

    def _pruned(self, tree: Any, state: State, score: Scorer) -> Any:
        """Prune and finish a tree on the whole problem, validation cases included."""
        whole = self._setup.problem

        def counted(trees: Trees, rng: np.random.Generator, count: int) -> np.ndarray:
            if self._validate is None:
                return score(trees, rng, count)
            state.ledger.evaluations += len(trees) * count
            return whole.costs(trees, rng, count)

        left = self._budget - state.ledger.evaluations
        tree = replace(whole, costs=counted).prune(tree, budget=left, seed=self._setup.seed)
        return self._setup.finished(self._setup.container(tree))
