"""What a plan is made for, and the usual way to plan: solve the static problem with some slack."""

from __future__ import annotations

import math
from collections.abc import Callable
from copy import copy
from functools import cache, cached_property

import numpy as np

from deap_transfer.errors import InputError, require_count
from deap_transfer.search.streams import Stream, sample_stream
from deap_transfer.ucarp.model.instance import require_positive
from deap_transfer.ucarp.model.objective import Objective, Outcomes
from deap_transfer.ucarp.model.samples import Samples
from deap_transfer.ucarp.model.scenario import Scenario
from deap_transfer.ucarp.planning.policy import Plan, require_plannable, stops_of
from deap_transfer.ucarp.planning.values import Tables, tables_of

LOADINGS = (1.0, 0.95, 0.9, 0.85, 0.8, 0.7)
BEST_LOADINGS = 3  # which are solved again at length, and which the annealing begins with
# PyVRP's iterations for one loading. Those of the long search go by the number of tasks, and are
# set so that it takes at least the time that the annealing does.
_QUICK_ITERATIONS = 600
_TASKS, _ITERATIONS = (1, 50, 100, 200, 1_000), (150, 5_500, 10_000, 14_000, 20_000)
_MAX_EFFORT = 100
_TRIAL_DAYS = 400


class PlanningProblem:
    """A scenario and an objective, with the seed and the effort of the search."""

    def __init__(
        self,
        scenario: Scenario,
        goal: Objective,
        seed: int = 0,
        threads: int | None = None,
        effort: float = 1.0,
    ) -> None:
        require_count("the seed", seed, least=0)
        require_count("threads", 1 if threads is None else threads)
        require_positive("the effort", effort)
        if effort > _MAX_EFFORT:
            raise InputError(f"the effort must be at most {_MAX_EFFORT}, not {effort:g}")
        require_plannable(scenario.instance)
        goal.require_unit(scenario.instance)
        self.scenario, self.goal, self.seed, self.threads = scenario, goal, int(seed), threads
        self.instance, self.size, self.effort = scenario.instance, scenario.fleet, effort
        self.report: Callable[[str], object] = lambda status: None  # is called after each step
        self._trips, self.cost = cache(self._solve), cache(self._cost)

    def with_fleet(self, size: int) -> PlanningProblem:
        """Return the problem for another fleet. It shares PyVRP's trips, which suit any."""
        problem = copy(self)
        problem.size = size
        return problem

    @cached_property
    def tables(self) -> Tables:
        instance = self.instance
        mean, sd = instance.demand, instance.demand * instance.demand_sd
        if self.scenario.recorded is not None:
            demands = self.scenario.recorded.demand * instance.required
            mean, sd = demands.mean(axis=0), demands.std(axis=0, ddof=len(demands) > 1)
        return tables_of(instance, mean, sd)

    @cached_property
    def trial_days(self) -> Samples:
        """The days on which plans are compared."""
        if self.scenario.recorded is not None:
            return self.scenario.recorded
        return self.instance.sample(_TRIAL_DAYS, sample_stream(Stream.SCREENING, self.seed))

    def trial(self, plan: Plan, days: Samples) -> Outcomes:
        return plan._outcomes(self.instance, days, len(plan.routes), self.goal.shift, self.threads)

    def _cost(self, plan: Plan) -> float:
        """Return the objective's mean on the trial days."""
        return self.goal.of(self.trial(plan, self.trial_days)).mean().item()

    def quick_plans(self) -> list[Plan]:
        """Return the fixed plans of the best loadings after a short search, the best first."""
        plans = [self._solved(loading, _QUICK_ITERATIONS * self.effort) for loading in LOADINGS]
        return sorted(plans, key=self.cost)[:BEST_LOADINGS]

    def fixed_plan(self) -> Plan:
        iterations = np.interp(self.instance.n_tasks, _TASKS, _ITERATIONS).item()
        iterations *= max(self.effort, (self.effort + math.sqrt(self.effort)) / 2)
        quick = self.quick_plans()
        longer = [self._solved(plan.loading or 1.0, iterations) for plan in quick]
        return min([quick[0], *longer], key=self.cost)

    def _solved(self, loading: float, iterations: float) -> Plan:
        trips = self._trips(loading, math.ceil(iterations))
        routes, firsts = assign_trips(self.tables, trips, self.size), {trip[0] for trip in trips}
        return Plan(stops_of(self.instance, self.tables, routes, firsts), loading=loading)

    def _solve(self, loading: float, iterations: int) -> list[list[int]]:
        from deap_transfer.ucarp.planning.static import solve_static  # PyVRP is slow to import

        tasks = np.flatnonzero(self.instance.required)
        trips = solve_static(self.tables, tasks, loading, iterations, self.seed)
        self.report(f"fixed plan at loading {loading:g}")
        return trips


def assign_trips(tables: Tables, trips: list[list[int]], size: int) -> list[list[int]]:
    """Give each trip, the longest first, to the vehicle that has the least to do."""

    def length(trip: list[int]) -> float:
        starts, ends = [tables.depot, *tables.head[trip]], [*tables.tail[trip], tables.depot]
        return tables.dist[starts, ends].sum() + tables.serving[np.array(trip) // 2].sum()

    routes: list[list[int]] = [[] for _ in range(size)]
    lengths = np.zeros(size)
    for trip in sorted(trips, key=length, reverse=True):
        routes[vehicle := lengths.argmin()] += trip
        lengths[vehicle] += length(trip)
    return routes
