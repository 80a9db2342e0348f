"""`retrain` as a `Strategy`: its seeds from the source, its budget and its time limit."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np

from deap_transfer.archive import Target
from deap_transfer.archive.provenance import RANDOM
from deap_transfer.archive.records import History, first_of_each
from deap_transfer.errors import InputError
from deap_transfer.methods.sources import in_turns
from deap_transfer.methods.whole_trees import rank_by_rank
from deap_transfer.racing.estimates import summable
from deap_transfer.racing.halving import MIN_BUDGET, Pace, price
from deap_transfer.racing.offspring import Offspring
from deap_transfer.racing.population import Member
from deap_transfer.racing.search import Search
from deap_transfer.racing.steps import Lineage, Steps
from deap_transfer.search.individuals import with_cost
from deap_transfer.search.loop import Ending
from deap_transfer.search.problem import CaseCosts, Problem
from deap_transfer.search.retraining.final import Final
from deap_transfer.search.scoring import Scorer, mean_cost
from deap_transfer.search.setup import Setup
from deap_transfer.search.state import State
from deap_transfer.search.streams import Stream, sample_stream
from deap_transfer.trees.grammar import digest, trees_of
from deap_transfer.trees.limits import has_own_operators

_SCREENING_SHARE = 0.25  # of the budget, at most
_BLOCKS = 5  # so many of the old trees are grafted
_SEARCHING_SHARE = 0.75  # of a time limit; the last generation and the final take the rest


class Retraining:
    """The `Strategy` of `retrain`, which ends when its evaluations or its `seconds` are spent."""

    def __init__(self, setup: Setup, budget: int, seconds: float | None) -> None:
        problem = setup.problem
        if problem.behaviour_cost > budget - MIN_BUDGET / 2:
            raise InputError(f"the budget must be at least {problem.behaviour_cost + MIN_BUDGET}")
        self.recipe = {"budget": budget, "timed": seconds is not None}
        self._setup, self._budget, self._seconds = setup, budget, seconds
        self.problem, self._validate = _without_validation_cases(setup)

    @cached_property
    def _offspring(self) -> Offspring:
        setup, problem, breeder = self._setup, self.problem, self._setup.breeder()
        steps = Steps(setup.target(), _lineages(setup.old_trees[:_BLOCKS]), problem.situations)

        def breed(parents: list[Any], count: int) -> Iterator[Any]:
            ranked = [with_cost(each, rank) for rank, each in enumerate(parents)]
            return breeder.children(ranked, count)

        may_edit = not has_own_operators(setup.toolbox)
        return Offspring(steps, setup.container, problem.behaviour, breed, may_edit)

    def _scorer(self, state: State) -> Scorer:
        return Scorer(self.problem, state.ledger, self._setup.seed, self._setup.map, is_common=True)

    def _pace(self, state: State) -> Pace:
        """Under a time limit the end is not known, so generations grow with what has been spent."""
        budget = self._budget
        if self._seconds is not None:
            budget = min(budget, MIN_BUDGET + state.ledger.evaluations)
        return Pace.of(budget, bool(self.problem.noisy))

    def _final(self, state: State) -> Final:
        return Final(self._setup, self._pace(state), self._budget, self._validate)

    def _search(self, state: State) -> Search:
        costs = self._scorer(state).in_rounds(len(state.log))
        return Search(
            self._offspring, costs, bool(self.problem.noisy), self._pace(state), state.memory
        )

    def seeds(self, state: State) -> list[Any]:
        """Return the old trees, cut down if need be, and then the source's other good trees."""
        setup, pace = self._setup, self._pace(state)
        spent = setup.spent + setup.problem.behaviour_cost + self._final(state).reserve
        affordable = int(
            min(_SCREENING_SHARE * self._budget, self._budget - spent - price(pace.first))
        )
        calls = 0

        def within_budget(individuals: list[Any]) -> list[float]:
            nonlocal affordable, calls
            rng = sample_stream(Stream.SCREENING, setup.seed, calls := calls + 1)
            some = individuals[: max(0, affordable)]
            costs = list(mean_cost(self._scorer(state)(some, rng, 1))) if some else []
            affordable -= len(costs)
            return costs + [np.nan] * (len(individuals) - len(costs))

        target, places = setup.target(within_budget), pace.first[0].trees
        histories = setup.source.histories_for(target, places // 2)
        seeds = good_trees(histories, target, places)
        target.report()
        old = map(self._offspring.steps.valid, _lineages(setup.old_trees[: pace.survivors]))
        trimmed = [target.join(each.trees) for each in old if each]
        return list(map(setup.container, [*trimmed, *seeds]))

    def first(self, state: State, seeds: list[Any]) -> list[Member]:
        search, new = self._search(state), self._setup.random_individuals()
        state.ledger.evaluations += self.problem.behaviour_cost
        seeds = [*seeds[:1], *self._refined(self._setup.old_trees, 0), *seeds[1:]]
        members = search.first(_lineages(seeds), lambda: _lineages([new()])[0])
        old, most = self._setup.old_trees, search.pace.survivors
        if self.problem.conclude and len(old) > most:  # which compares its result with the best
            costs = summable(self.problem.costs(old, sample_stream(Stream.TRAINING), 1)).ravel()
            old = [old[index] for index in costs.argsort(kind="stable")]
        state.old = self._best_old_tree(state, members, old[:most])
        return members

    def next(self, state: State) -> list[Member] | None:
        search = self._search(state)
        left = self._budget - state.ledger.evaluations - self._final(state).reserve
        if left < (search.pace.price if self.problem.noisy else 1) or self._is_late(state):
            return None
        # Under a time limit the generations have grown, so their mean size is half of today's.
        usual = search.pace.offspring / (1 if self._seconds is None else 2)
        if len(state.log) * usual > self._budget:  # the set has few trees to offer
            return None
        leaders = [each.individual for each in state.population[: search.pace.survivors]]
        refined = _lineages(self._refined(leaders, len(state.log)))
        return search.next(state.population, left, refined)

    def _is_late(self, state: State) -> bool:
        return self._seconds is not None and state.seconds > _SEARCHING_SHARE * self._seconds

    def conclude(self, state: State) -> Ending:
        stopped: Any = "time" if self._is_late(state) else None
        if self.problem.conclude is None:
            return self._final(state).choose(state, self._scorer(state))._replace(stopped=stopped)
        best, cost, gain, changes = self.problem.conclude([m.individual for m in state.population])
        leader = Member(best, cost, state.population[0].estimate)
        return Ending([leader, *state.population[:-1]], gain, changes, stopped)

    def _refined(self, leaders: list[Any], generation: int) -> list[Any]:
        refine = self.problem.refine
        return list(map(self._setup.container, refine(leaders, generation))) if refine else []

    def _best_old_tree(self, state: State, members: list[Member], trees: list[Any]) -> Any:
        """Of several old trees, return the one that does best on the new problem."""
        if not trees:
            return None
        if self.problem.noisy:
            estimates = {digest(each.individual): each.estimate for each in members}
            return min(trees, key=lambda tree: estimates.get(digest(tree), np.inf))
        rng = sample_stream(Stream.TRAINING, self._setup.seed)
        return trees[int(summable(self._scorer(state)(trees, rng, 1)).argmin())]


def _lineages(individuals: Sequence[Any]) -> list[Lineage]:
    return [Lineage(tuple(map(list, trees_of(each))), RANDOM) for each in individuals]


def _without_validation_cases(setup: Setup) -> tuple[Problem, CaseCosts | None]:
    """Return the problem to search on, and the costs on the cases that it leaves out, if any."""
    if (problem := setup.problem).hold_out is None or problem.noisy:
        return problem, None
    rest, validate = problem.hold_out(sample_stream(Stream.VALIDATION, setup.seed))
    return replace(
        problem, costs=rest.costs, behaviour=rest.behaviour, finish=rest.finish
    ), validate


def good_trees(histories: Sequence[History], target: Target, count: int) -> list[Any]:
    """Return up to `count` distinct trees of each history, in turns.

    A final generation has converged, and the earlier ones hold what else was once promising. So
    the best tree of every generation comes first, the latest leading, then every second best.
    """
    ranked = (rank_by_rank(each.generations[::-1]) for each in histories)
    distinct = (first_of_each(records, attrgetter("trees")) for records in ranked)
    return in_turns(list(target.bind_records(records, count)) for records in distinct)
