"""Making a plan: static routes, annealed on their expected cost, and never worse than those."""

from __future__ import annotations

import math
from bisect import bisect_left
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from deap_transfer.errors import InputError
from deap_transfer.io.files import StrPath
from deap_transfer.ucarp.formats.loading import load_instance
from deap_transfer.ucarp.model.instance import Instance
from deap_transfer.ucarp.model.objective import Objective
from deap_transfer.ucarp.model.samples import Samples
from deap_transfer.ucarp.model.scenario import Scenario
from deap_transfer.ucarp.planning.fixed import PlanningProblem
from deap_transfer.ucarp.planning.options import FOLLOW, LOOK_AHEAD
from deap_transfer.ucarp.planning.passes import annealed_routes
from deap_transfer.ucarp.planning.policy import Plan, fits, start_of, stops_of
from deap_transfer.ucarp.planning.schedule import Shift, routes_of

_PASSES, _FEWEST_PASSES = 16, 4
# Passes are compared on a quarter of the trial days, and the finalists on the others.
_SHARE_FOR_PASSES, _FINALISTS, _MOST_FINALISTS = 0.25, 3, 8
# With more tasks than this, a day takes longer and its cost varies less, so fewer are simulated.
_MANY_TASKS, _LEAST_SHARE_OF_DAYS = 50, 0.25
# A hard shift must hold on 95% of days. If it holds on this share of 300, that is 99% sure.
_WITHIN_SHIFT, _FEWEST_RECORDED_DAYS = 0.98, 50
_HOPELESS = 1.3  # shifts: a fleet is given up if long days need that, and usual ones a whole shift
_SPREAD = 0.05  # of a route's length from day to day, as a share of its limit
_BALANCING_PRICE, _FIRM_PRICE = 1.5, 20.0  # of each unit by which a route passes its limit
_EVENING_PRICE = 0.1  # in the last pass, which evens out the routes where that is almost free
# As shares of the cost: what the length of a day is worth, and what leaving the routes must save.
_DAY_PRICE, _LEAVING_PRICE = 0.02, 0.002


class Trial(NamedTuple):
    """How a plan did on some days."""

    plan: Plan
    costs: np.ndarray  # in the objective
    makespans: np.ndarray
    sheets_cost: float  # the mean, if the drivers keep to the routes
    # Of the plan or of its sheets, whichever is longer: the mean makespan, and one that few exceed.
    usual_day: float
    long_day: float


class Planner:
    """The search for one fleet's plan. `fixed` and `best` are worked out when first asked for."""

    def __init__(
        self, problem: PlanningProblem, source: Plan | None = None, hard_shift: bool = False
    ) -> None:
        if not isinstance(source, Plan | None):
            raise InputError("the source must be a plan; read a saved one with Plan.load")
        if hard_shift and problem.goal.shift is None:
            raise InputError("a hard shift needs its length (--shift)")
        if hard_shift and len(problem.trial_days) < _FEWEST_RECORDED_DAYS:
            raise InputError("a hard shift needs at least 62 recorded days, to tell a long one")
        self.problem, self.hard_shift = problem, problem.goal.shift if hard_shift else None
        self.old = source if source and fits(source, problem.instance) else None
        fewest = _PASSES if hard_shift else _FEWEST_PASSES  # Each pass moves the limit by a step.
        self.passes = max(fewest, round(_PASSES * math.sqrt(problem.effort)))
        self._early_days = self._final_days = days = problem.trial_days
        if problem.scenario.recorded is None:
            share = min(_MANY_TASKS / problem.instance.n_tasks, 1) * min(problem.effort, 1) ** 0.5
            count = len(days) * (1 if hard_shift else max(share, _LEAST_SHARE_OF_DAYS))
            cut = round(_SHARE_FOR_PASSES * count)
            self._early_days, self._final_days = days[:cut], days[cut : round(count)]

    @cached_property
    def fixed(self) -> Plan:
        return self.problem.fixed_plan()

    @cached_property
    def best(self) -> Trial:
        """The best plan that is no dearer and no longer than the fixed one, which may be that.

        A hard shift outranks this rule. If no plan keeps to it, the nearest is returned.
        """
        [fixed] = self._trials(self.fixed, self._final_days)
        final, good = [fixed], list(filter(self.keeps_shift, [fixed]))
        for number, early in enumerate(self._annealed()[:_MOST_FINALISTS]):
            if number < _FINALISTS or len(good) < _FINALISTS:
                final += (trials := self._trials(early.plan, self._final_days))
                good += [trial for trial in trials if self._qualifies(trial, fixed)]
        if not good:
            return min(final, key=lambda trial: trial.long_day)
        return min(good, key=lambda trial: self._score(trial, fixed))

    def keeps_shift(self, trial: Trial) -> bool:
        return trial.long_day <= (self.hard_shift or math.inf)

    def with_enough_vehicles(self, too_few: int = 0) -> Planner:
        """Return the planner of the smallest fleet whose plan keeps to the shift as a hard one."""
        problem, tables = self.problem, self.problem.tables
        tasks = 2 * np.flatnonzero(problem.instance.required)

        @cache
        def planner(size: int) -> Planner:
            return Planner(problem.with_fleet(size), self.old, hard_shift=True)

        def suffices(size: int) -> bool:
            return planner(size).keeps_shift(planner(size).best)

        arcs = np.where(
            tables.failure[tasks + 1] < tables.failure[tasks], tables.turned[tasks], tasks
        )
        alone = Plan(stops_of(problem.instance, tables, arcs[:, None].tolist()))
        [trial] = planner(len(tasks))._trials(alone, planner(len(tasks))._final_days)
        work = problem.trial(problem.quick_plans()[0], self._early_days).cost.mean()
        too_few, step = max(too_few, int(0.95 * work / (problem.goal.shift or math.inf))), 1
        while too_few < len(tasks) and planner(len(tasks)).keeps_shift(trial):
            sizes = range(too_few + 1, min(too_few + step, len(tasks)) + 1)
            if suffices(sizes[-1]):
                return planner(sizes[bisect_left(sizes, True, key=suffices)])
            too_few, step = sizes[-1], 2 * step
        raise InputError(
            f"no fleet keeps to a shift of {problem.goal.shift:g}: even with a vehicle for each "
            f"task, a long day takes {trial.long_day:,.4g} {problem.instance.unit}".rstrip()
        )

    def _qualifies(self, trial: Trial, fixed: Trial) -> bool:
        excesses = trial.costs - fixed.costs, trial.makespans - fixed.makespans
        # With a margin of a standard error, so that the rule also holds on other days.
        worst = max(x.mean() + x.std() / math.sqrt(len(x)) for x in excesses)
        is_within = max(worst, trial.sheets_cost - fixed.sheets_cost) <= 1e-9 * fixed.usual_day
        return self.keeps_shift(trial) and (is_within or not self.keeps_shift(fixed))

    def _overrun(self, trial: Trial, fixed: Trial) -> float:
        """How long a plan's day is, as a multiple of the length that it may have."""
        longest = fixed.usual_day if self.keeps_shift(fixed) else math.inf
        of_shift = trial.long_day / (self.hard_shift or math.inf)
        return max(of_shift, trial.makespans.mean() / (longest or 1))

    def _score(self, trial: Trial, fixed: Trial) -> float:
        prices = max(self._overrun(trial, fixed) - 1, 0) * (10 if self.hard_shift else 1)
        prices += _DAY_PRICE * trial.usual_day / (fixed.usual_day or 1)
        prices += _LEAVING_PRICE * (trial.plan.tree != FOLLOW)
        dearer_sheets = max(trial.sheets_cost - fixed.sheets_cost, 0) * self.keeps_shift(fixed)
        return trial.costs.mean() * (1 + prices) + 2 * dearer_sheets

    def _trials(self, plan: Plan, days: Samples) -> list[Trial]:
        """Drive a plan's routes as they are on its sheets and, if it has a tree, with that."""
        trials: list[Trial] = []
        for each in dict.fromkeys([replace(plan, tree=FOLLOW), plan]):
            found = self.problem.trial(each, days)
            costs, makespans = self.problem.goal.of(found)[0], found.makespan[0]
            long_day = np.quantile(makespans, _WITHIN_SHIFT, method="higher").item()
            own = Trial(each, costs, makespans, costs.mean(), makespans.mean(), long_day)
            sheets = trials[0] if trials else own
            usual, long = max(own.usual_day, sheets.usual_day), max(long_day, sheets.long_day)
            trials.append(Trial(each, costs, makespans, sheets.sheets_cost, usual, long))
        return trials

    def _annealed(self) -> list[Trial]:
        """Return the plans of many passes, the best first.

        The first half of the passes begin with the old plan and the quick fixed ones, and the rest
        with the best so far. A plan's tree gets the `shift`, and the annealing is `pressed` harder:
        after a pass whose day was too long, and in some late passes that try for a shorter one.
        """
        problem, goal, days = self.problem, self.problem.goal, self._early_days
        [fixed], starts = self._trials(self.fixed, days), problem.quick_plans()
        longest = limit = min(fixed.usual_day, goal.shift or math.inf)
        firmness, starts = 1.0, [self.old, starts[0]] if self.old else starts
        tried: list[Trial] = []
        for number in range(self.passes):
            is_early = 2 * number < self.passes
            begin = starts[number % len(starts)] if is_early else tried[0].plan
            start = start_of(begin, problem.instance, problem.size)
            lengths = start.schedule.vehicles["ahead"]
            even = min(limit, (lengths.max() + lengths.mean()) / 2)
            shift = self._shift(even if goal.name == "makespan" else limit)
            pressed = self._shift(even) if not is_early and number % 3 == 0 else shift
            pressed = pressed._replace(price=pressed.price * firmness)
            if number == self.passes - 1 and lengths.any() and goal == Objective():
                pressed = Shift(lengths.mean(), lengths.max() / 2, _EVENING_PRICE)
            afresh = is_early and (number > 0 or not self.old)
            effort = problem.effort * _PASSES / self.passes
            routes = annealed_routes(problem, start, pressed, number, effort, afresh)
            tried += self._trials(self._plan(routes, shift), days)
            overrun = self._overrun(tried[-1], fixed)
            firmness = min(max(firmness * (2 if overrun > 0.99 else 0.7), 0.25), 16)
            if self.hard_shift:  # Below the mean length, a limit would even nothing out.
                limit = min(max(limit / min(overrun + 0.01, 1.1), lengths.mean()), longest)
            problem.report(f"annealing, {goal.title} {tried[-1].costs.mean():.7g}")
            tried.sort(key=lambda trial: self._score(trial, fixed))
            needed = min(tried[0].long_day / _HOPELESS, tried[0].usual_day)
            if self.hard_shift and number and needed > self.hard_shift:
                return []
        for other in filter(None, [self.old, self.fixed]):
            routes = routes_of(start_of(other, problem.instance, problem.size).schedule)
            tried += self._trials(self._plan(routes, self._shift(longest)), days)
        return sorted(tried, key=lambda trial: self._score(trial, fixed))

    def _plan(self, routes: list[list[int]], shift: Shift) -> Plan:
        instance, tables, goal = self.problem.instance, self.problem.tables, self.problem.goal
        stops, unit = stops_of(instance, tables, routes), (instance.unit, tables.unit)
        return Plan(stops, LOOK_AHEAD, None, shift, goal.shift is None, unit)

    def _shift(self, limit: float) -> Shift:
        goal = self.problem.goal
        if not limit or (self.problem.size == 1 and not goal.shift):
            return Shift()
        price = (goal.overtime_price or 1.0) if limit == goal.shift else _BALANCING_PRICE
        price = _FIRM_PRICE if goal.name == "makespan" else price
        return Shift(float(limit), _SPREAD * float(limit), float(price))


def finished(planner: Planner, finds_fleet: bool) -> Planner:
    """Return a planner whose plan keeps to any hard shift, or refuse with the fleet that would."""
    if planner.hard_shift and finds_fleet:
        return planner.with_enough_vehicles()
    if not planner.keeps_shift(planner.best):
        size = planner.problem.size
        raise InputError(
            f"no plan for a fleet of {size} keeps to the shift of {planner.hard_shift:g} on 95% "
            f"of days; one for {planner.with_enough_vehicles(size).problem.size} vehicles does"
        )
    return planner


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
    hard_shift: bool = False,
    threads: int | None = None,
) -> Plan:
    """Plan routes for the uncertainty, with a rule for when to leave them if that pays.

    The plan is never dearer in its objective than `fixed_plan`, and its mean makespan is no longer.
    Among plans of about equal cost it is the one with the shorter day. It takes 1,000 tasks.

    Parameters
    ----------
    instance, vehicles
        An instance, or what `load_instance` takes, and a fleet size.
    source
        The plan from before a change. The search begins with its routes, if they hold at least half
        of the tasks.
    effort
        Scales the work of every stage, and so the time.
    days
        Recorded days to use in place of sampled ones. The last fifth are held out for a test.
    objective, shift, overtime_price
        What to minimise, as for `evaluate`.
    hard_shift
        Keep to the shift on 95% of days, whatever it costs, or refuse with the fleet that would.
        Without `vehicles`, that fleet is used: it is ``len(plan.routes)``.
    seed, threads
        One seed gives one plan, whatever the number of threads.
    """
    goal = Objective(objective, shift, overtime_price)
    scenario = Scenario(load_instance(instance), vehicles, days)
    planner = Planner(PlanningProblem(scenario, goal, seed, threads, effort), source, hard_shift)
    return finished(planner, finds_fleet=vehicles is None).best.plan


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
    to 100% of the capacity, and training days choose among them. It searches for as long as
    `plan` does for its own routes, and the arguments are the same.
    """
    goal = Objective(objective, shift, overtime_price)
    scenario = Scenario(load_instance(instance), vehicles, days)
    return PlanningProblem(scenario, goal, seed, threads, effort).fixed_plan()
