"""One pass of the search for routes: trips by a quick estimate, then routes by their values."""

from __future__ import annotations

import math

import numpy as np

from deap_transfer.search.streams import Stream, sample_stream
from deap_transfer.ucarp.planning.annealing import anneal
from deap_transfer.ucarp.planning.fixed import PlanningProblem, assign_trips
from deap_transfer.ucarp.planning.following import Start
from deap_transfer.ucarp.planning.schedule import Shift, cut, new_schedule, routes_of
from deap_transfer.ucarp.planning.values import Tables, tables_of

# Values know nothing of the help that vehicles give each other during the day, and so favour
# cautious routes. Passes take turns to plan for these shares of the demands' SD.
_OPTIMISM = (1.0, 0.7, 0.45, 0.3)
_OVERLOAD_PRICES = (1.5, 0.75, 3.0)  # of an average task too many, in an average task's cost
_OVERLOAD_SPREAD = 0.65  # in SDs of a trip's load
# The effort for each pair of tasks, the most effort, and the first temperature.
_TRIP_EFFORT, _MOST_TRIP_EFFORT, _TRIP_HEAT = 150, 6_000_000, 0.4
_ROUTE_EFFORT, _MOST_ROUTE_EFFORT, _ROUTE_HEAT = 450, 2_000_000, 0.25


def annealed_routes(
    problem: PlanningProblem, start: Start, shift: Shift, number: int, effort: float, afresh: bool
) -> list[list[int]]:
    """Return the routes of the pass with this number. Only `afresh` does it make new trips."""
    sd = problem.tables.demand_sd * _OPTIMISM[number % len(_OPTIMISM)]
    tables = tables_of(problem.instance, problem.tables.demand, sd)
    rng = sample_stream(Stream.SCREENING, problem.seed, number)
    routes, pairs = routes_of(start.schedule), max(tables.n_tasks, 12) ** 2
    if afresh:
        loads, firsts = start.tables.demand.repeat(2), np.flatnonzero(start.refills.repeat(2))
        trips = [trip for route in routes for trip in cut(route, loads, tables.capacity, {*firsts})]
        trips += [[] for _ in range(problem.size - len(trips))]
        schedule = new_schedule(tables, trips, shift, overload=_overload(tables, number))
        moves = effort * min(_TRIP_EFFORT * pairs, _MOST_TRIP_EFFORT)
        anneal(tables, schedule, round(moves), _TRIP_HEAT, rng)
        routes = assign_trips(tables, list(filter(None, routes_of(schedule))), problem.size)
    # An annealing that is short for its network must be cool, or it loses more than it finds.
    moves = effort * min(_ROUTE_EFFORT * pairs, _MOST_ROUTE_EFFORT)
    heat = _ROUTE_HEAT * math.sqrt(min(moves / (_ROUTE_EFFORT * pairs), 1.0))
    schedule = new_schedule(tables, routes, shift)
    anneal(tables, schedule, round(moves), heat, rng)
    return routes_of(schedule)


def _overload(tables: Tables, number: int) -> Shift:
    """Return what a trip pays for its load, in place of its refills and failures."""
    demand = max(tables.demand.sum(), tables.step)
    sd = math.sqrt((tables.demand_sd**2).sum() * min(tables.capacity / demand, 1.0))
    price = _OVERLOAD_PRICES[number % len(_OVERLOAD_PRICES)] * tables.unit * tables.n_tasks / demand
    return Shift(tables.capacity, max(_OVERLOAD_SPREAD * sd, tables.step / 10), price)
