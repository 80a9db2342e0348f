"""Making a plan: static routes, annealed on their expected cost, and a tree evolved on top."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from deap_transfer.errors import InputError, require_count
from deap_transfer.io.files import StrPath
from deap_transfer.kernel import arithmetic_set
from deap_transfer.methods import Expressions
from deap_transfer.search.problem import Problem, Stream, Trees, sample_stream
from deap_transfer.search.result import Result
from deap_transfer.search.retraining import retrain
from deap_transfer.search.retraining.schedule import MIN_BUDGET
from deap_transfer.ucarp.formats.loading import load_instance
from deap_transfer.ucarp.model.checks import checked_samples
from deap_transfer.ucarp.model.instance import Instance, require_positive
from deap_transfer.ucarp.model.objective import Objective, Outcomes
from deap_transfer.ucarp.model.samples import Samples
from deap_transfer.ucarp.planning.annealing import anneal
from deap_transfer.ucarp.planning.fixed import LOADINGS, Brief
from deap_transfer.ucarp.planning.following import stretched
from deap_transfer.ucarp.planning.policy import Plan, stops_of, tree_outcomes
from deap_transfer.ucarp.planning.schedule import Shift, new_schedule, routes_of
from deap_transfer.ucarp.planning.terminals import FOLLOW, LOOK_AHEAD, TERMINALS
from deap_transfer.ucarp.simulation.evaluation import outcomes_of
from deap_transfer.ucarp.training import problem, split_days

MAX_EFFORT = 100
# What an effort of 1 buys: PyVRP's iterations for each loading, annealing for each pair of tasks
# and pass, and simulated days for the policy without a plan and for the tree.
_ITERATIONS, _ANNEALING, _UNPLANNED_BUDGET, _TREE_BUDGET = 600, 600, 4_000, 3_000
_MANY_TASKS = 250  # beyond which annealing grows only linearly
_HEATS = (0.2, 0.2, 0.2, 0.2, 0.15, 0.15, 0.1, 0.1)  # at which each pass begins
_FRESH_STARTS = 3  # passes that begin with a fixed plan each; the others begin with the best so far
# Of the unplanned policy's makespan. A longer training would shorten that a little.
_MAKESPAN_SHARE = 0.92
_LOOSENINGS = (1.1, 1.25, 1.5)
_SPREAD = 0.08  # of a route's length from day to day, as a share of the shift
_BALANCING_PRICE, _MAKESPAN_PRICE = 1.5, 20.0
_MAKESPAN_WEIGHT = 0.3  # in a tree's fitness, which is per day and so cannot limit a mean
_TREE_LIMITS: dict[str, Any] = {"max_height": 5, "keep": 1}
_VARIANTS = (
    "add(DELTA, mul(0.5, LATE))",
    "add(DELTA, mul(0.2, LATE))",
    "add(add(DELTA, LATE), mul(0.1, DEPOT))",
    "add(add(DELTA, LATE), mul(0.2, RISK))",
)


class _Tried(NamedTuple):
    score: float
    plan: Plan


class Planner:
    """The stages of `plan`. Each is worked out when it is first asked for."""

    def __init__(self, brief: Brief, source: Plan | None = None, effort: float = 1.0) -> None:
        _require_effort(effort)
        if not isinstance(source, Plan | None):
            raise InputError("the source must be a plan; read a saved one with Plan.load")
        self.brief, self.source, self.effort = brief, source, effort
        self.old = source if source and source.fits(brief.instance) else None
        self.steps = len(LOADINGS) * (self.old is None) + len(_HEATS) + 2
        self.report: Callable[[str], object] = lambda status: None  # is called after each step
        self.balances = brief.goal.shift is None

    @cached_property
    def fixed_plans(self) -> list[Plan]:
        """One for each loading, the best first."""
        plans = []
        for fixed in self.brief.fixed_plans(self._scaled(_ITERATIONS)):
            plans.append(fixed)
            self.report(f"static plan at loading {fixed.loading:g}")
        return sorted(plans, key=self.brief.cost)

    @cached_property
    def unplanned(self) -> str:
        """A policy without a plan, from a short run of `retrain`."""
        brief, goal = self.brief, self.brief.goal
        aims: Any = {"objective": goal.name, "shift": goal.shift}
        aims |= {"overtime_price": goal.overtime_price, "threads": brief.threads}
        if brief.recorded is not None:  # `problem` holds the last fifth out, so give it a spare one
            count = len(brief.recorded)
            aims["days"] = brief.recorded[np.resize(np.arange(count), count + max(1, count // 4))]
        routing = replace(problem(brief.instance, brief.size, **aims), test_costs=None)
        budget = max(MIN_BUDGET, self._scaled(_UNPLANNED_BUDGET))
        best = retrain(routing, budget=budget, seed=brief.seed, keep=1).best
        self.report("policy without a plan")
        return str(best)

    @cached_property
    def longest_makespan(self) -> float:
        """The mean makespan to stay within. By cost alone, one vehicle would do all the work."""
        brief = self.brief
        if brief.goal != Objective() or brief.size == 1:
            return np.inf
        days, threads = brief.trial_days, brief.threads
        found = outcomes_of(brief.instance, self.unplanned, days, brief.size, threads=threads)
        return _MAKESPAN_SHARE * found.makespan.mean().item()

    def score(self, outcomes: Outcomes) -> float:
        """Return the objective's mean, with a price on too long a makespan."""
        excess = max(outcomes.makespan.mean() - self.longest_makespan, 0.0)
        return (self.brief.goal.of(outcomes).mean() + self.brief.size * excess).item()

    @cached_property
    def annealed(self) -> Plan:
        """The best routes of several passes, judged with the tree that the search begins with."""
        brief, tables = self.brief, self.brief.tables
        n_tasks = brief.instance.n_tasks
        starts = [self.old] if self.old else self.fixed_plans[:_FRESH_STARTS]
        effort = self._scaled(_ANNEALING * n_tasks * min(n_tasks, _MANY_TASKS))
        limit = brief.goal.shift or self.longest_makespan
        tried: list[_Tried] = []
        for number, heat in enumerate(_HEATS):
            begin = starts[number] if number < len(starts) else min(tried, key=_by_score).plan
            old = begin.start(brief.instance, brief.size).schedule
            if brief.goal.name == "makespan":
                limit = (old.vehicles["ahead"].max() + old.vehicles["ahead"].mean()) / 2
            schedule = new_schedule(tables, routes_of(old), self._shift(limit))
            rng = sample_stream(Stream.SCREENING, brief.seed, number)
            anneal(tables, schedule, effort, heat, rng)
            stops = stops_of(brief.instance, tables, routes_of(schedule))
            found = Plan(stops, self._first_tree, None, schedule.shift, self.balances)
            outcomes = brief.trial(found)
            tried.append(_Tried(self.score(outcomes), found))
            if 0 < self.longest_makespan < np.inf:
                limit *= np.clip(self.longest_makespan / outcomes.makespan.mean(), 0.85, 1.1)
            self.report(f"annealing, cost {outcomes.cost.mean():.7g}")
        return self._loosened(min(tried, key=_by_score).plan)

    def _loosened(self, plan: Plan) -> Plan:
        """If the makespan has room to spare, let the tree use it."""
        factors = _LOOSENINGS if self.longest_makespan < np.inf else ()
        looser = [replace(plan, shift=stretched(plan.shift, factor)) for factor in factors]
        return self._best_of([plan, *looser])

    def _best_of(self, plans: list[Plan]) -> Plan:
        return min(dict.fromkeys(plans), key=lambda each: self.score(self.brief.trial(each)))

    @cached_property
    def evolution(self) -> Result:
        """The run of `retrain` that looks for a better tree."""
        brief, goal = self.brief, self.brief.goal
        start = self.annealed.start(brief.instance, brief.size)
        weight = _MAKESPAN_WEIGHT if self.longest_makespan < np.inf else 0.0

        def costs(trees: Trees, rng: np.random.Generator, count: int) -> np.ndarray:
            if brief.recorded is None:
                days = brief.instance.sample(count, rng)
            else:
                days = brief.recorded[np.resize(rng.permutation(len(brief.recorded)), count)]
            found = tree_outcomes(brief.instance, start, trees, days, goal.shift, brief.threads)
            return goal.of(found) + weight * found.makespan

        seeds = Expressions(dict.fromkeys([self._first_tree, LOOK_AHEAD, *_VARIANTS, FOLLOW]))
        following = Problem(arithmetic_set("policy", list(TERMINALS)), costs)
        budget = max(MIN_BUDGET, self._scaled(_TREE_BUDGET))
        result = retrain(following, seeds, budget=budget, seed=brief.seed, **_TREE_LIMITS)
        self.report("tree")
        return result

    @cached_property
    def best(self) -> Plan:
        """The evolved plan, unless the trial days favour a simpler one."""
        plans = [self.annealed, replace(self.annealed, tree=str(self.evolution.best))]
        return self._best_of(plans if self.old else [*plans, self.fixed_plans[0]])

    @property
    def _first_tree(self) -> str:
        return self.source.tree if self.source and self.source.tree != FOLLOW else LOOK_AHEAD

    def _shift(self, limit: float) -> Shift:
        goal = self.brief.goal
        if not 0 < limit < np.inf:
            return Shift()
        price = _MAKESPAN_PRICE if goal.name == "makespan" else _BALANCING_PRICE
        price = price if goal.shift is None else goal.overtime_price or 1.0
        return Shift(float(limit), _SPREAD * float(limit), float(price))

    def _scaled(self, amount: int) -> int:
        """Return so much of some work as the effort allows."""
        return max(1, round(amount * self.effort))


def _require_effort(effort: float) -> None:
    require_positive("the effort", effort)
    if effort > MAX_EFFORT:
        raise InputError(f"the effort must be at most {MAX_EFFORT}, not {effort:g}")


def _by_score(tried: _Tried) -> float:
    return tried.score


def brief_for(
    instance: Instance | StrPath,
    vehicles: int | None,
    goal: Objective,
    days: Samples | None,
    seed: int,
    threads: int | None,
) -> Brief:
    """Check the arguments of `plan`, and hold the test days out."""
    require_count("the seed", seed, least=0)
    if threads is not None:
        require_count("threads", threads)
    network = load_instance(instance)
    recorded = None if days is None else split_days(checked_samples(network, days))[0]
    return Brief(network, network.fleet(vehicles), goal, recorded, int(seed), threads)


def plan(
    instance: Instance | StrPath,
    vehicles: int | None = None,
    *,
    seed: int = 0,
    source: Plan | None = None,
    effort: float = 1.0,
    days: Samples | None = None,
    objective: str = "cost",
    shift: float | None = None,
    overtime_price: float | None = None,
    threads: int | None = None,
) -> Plan:
    """Plan routes for the uncertainty, and evolve a tree that decides when to leave them.

    With cost as the objective and no shift, the work is shared with the aim of a mean makespan
    below that of a policy without a plan. A network may have 1,000 tasks.

    Parameters
    ----------
    instance, vehicles
        An instance, or what `load_instance` takes, and a fleet size.
    source
        The plan from before a change. The search begins with its tree, and with its routes if they
        hold at least half of the tasks.
    effort
        Scales the work of every stage, and so the time.
    days
        Recorded days to use in place of sampled ones. The last fifth are held out for a test.
    objective, shift, overtime_price
        What to minimise, as for `evaluate`.
    seed, threads
        One seed gives one plan, whatever the number of threads.
    """
    goal = Objective(objective, shift, overtime_price)
    return Planner(brief_for(instance, vehicles, goal, days, seed, threads), source, effort).best


def fixed_plan(
    instance: Instance | StrPath,
    vehicles: int | None = None,
    *,
    seed: int = 0,
    effort: float = 1.0,
    days: Samples | None = None,
    objective: str = "cost",
    shift: float | None = None,
    overtime_price: float | None = None,
    threads: int | None = None,
) -> Plan:
    """Return the baseline: PyVRP's trips for the expected demands, driven as they are.

    A vehicle that becomes full goes to the depot and back. PyVRP solves for six loadings from 70%
    to 100% of the capacity, and training days choose among them. The arguments are those of `plan`.
    """
    _require_effort(effort)
    goal = Objective(objective, shift, overtime_price)
    return brief_for(instance, vehicles, goal, days, seed, threads).fixed_plan(effort)
