"""Who is to serve what, with its expected cost, and the one kind of move that changes it.

Annealing moves tasks before the day, and a tree does so during it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from deap_transfer.kernel import inline, jit, routine
from deap_transfer.ucarp.planning.values import END, Tables, legs, step_back, value_at

VEHICLE = np.dtype(
    [
        ("length", np.int64),  # of its route
        ("busy", np.int64),  # 1 if it has set out for the first task, which then cannot move
        ("working", np.int64),  # 0 once it has finished or is lost
        ("node", np.int64),  # where the route starts from
        ("room", np.float64),
        ("spent", np.float64),  # so far, at expected costs
        ("ahead", np.float64),  # the expected cost of the route
        ("recourse", np.float64),  # the part of that which refills and failures cause
        ("overtime", np.float64),  # its price
    ]
)
_TASK = np.dtype([(name, np.int64) for name in ("vehicle", "position", "arc", "after")])
_UNKNOWN = -2


class Shift(NamedTuple):
    """What long routes pay."""

    limit: float = 0.0
    spread: float = 1.0  # by about this much a route's length differs from what is expected
    price: float = 0.0  # of each unit beyond the limit


class Schedule(NamedTuple):
    """The routes that are left, and their values."""

    vehicles: np.ndarray
    routes: np.ndarray  # a row of arcs for each vehicle, and two for drafts
    tasks: np.ndarray  # for each edge: where it is, and which arcs its values are for
    values: np.ndarray  # a row for each edge, one of zeros, one for drafts and two to work in
    shift: Shift


class Move(NamedTuple):
    """Two stretches of routes trade places. Either may be empty, and either may be reversed."""

    one: int  # a vehicle
    start: int
    end: int
    reverses: bool
    other: int  # a vehicle, which may be the same
    other_start: int
    other_end: int
    other_reverses: bool


def new_schedule(
    tables: Tables, routes: Sequence[Sequence[int]], shift: Shift, spare: int = 0
) -> Schedule:
    """Return the schedule at the start of a day, with room for `spare` more tasks."""
    edges, levels = tables.chances.shape
    vehicles, tasks = np.zeros(len(routes), VEHICLE), np.full(edges, _UNKNOWN, _TASK)
    vehicles["working"], vehicles["node"], vehicles["room"] = 1, tables.depot, tables.capacity
    rows = np.zeros((len(routes) + 2, sum(map(len, routes)) + spare), np.int64)
    schedule = Schedule(vehicles, rows, tasks, np.zeros((edges + 4, levels)), shift)
    set_routes(tables, schedule, routes)
    return schedule


def routes_of(schedule: Schedule) -> list[list[int]]:
    """Return each vehicle's arcs."""
    return [schedule.routes[v, :n].tolist() for v, n in enumerate(schedule.vehicles["length"])]


def objective(schedule: Schedule) -> float:
    """Return the expected cost of the routes, with the price of their overtime."""
    return (schedule.vehicles["ahead"] + schedule.vehicles["overtime"]).sum()


def set_routes(tables: Tables, schedule: Schedule, routes: Sequence[Sequence[int]]) -> None:
    """Replace all routes."""
    for vehicle, route in enumerate(routes):
        schedule.routes[vehicle, : len(route)] = route
        schedule.vehicles["length"][vehicle] = len(route)
    _adopt_all(tables, schedule)


@jit
def _adopt_all(tables: Tables, schedule: Schedule) -> None:
    for vehicle in range(len(schedule.vehicles)):
        adopt(tables, schedule, vehicle, vehicle, schedule.vehicles[vehicle].length)


@routine
def adopt(tables: Tables, schedule: Schedule, vehicle: int, row: int, length: int) -> None:
    """Make a row of `routes` the vehicle's route, and work out its values."""
    after, source = END, len(schedule.tasks)
    for position in range(length - 1, -1, -1):
        arc = schedule.routes[row, position]
        schedule.routes[vehicle, position] = arc
        task = schedule.tasks[arc >> 1]
        task.vehicle, task.position, task.arc, task.after = vehicle, position, arc, after
        step_back(tables, schedule.values, arc, after, source, arc >> 1)
        after, source = arc, arc >> 1
    schedule.vehicles[vehicle].length = length
    refresh(tables, schedule, vehicle)


@routine
def refresh(tables: Tables, schedule: Schedule, vehicle: int) -> None:
    """Bring the vehicle's expected cost up to date with its place and its room."""
    state = schedule.vehicles[vehicle]
    first = schedule.routes[vehicle, 0] if state.length else END
    source = first >> 1 if state.length else len(schedule.tasks)
    state.ahead = min(_set_out(tables, schedule, vehicle, first, source))
    node, driven = state.node, 0.0
    for position in range(state.length):
        arc = schedule.routes[vehicle, position]
        driven += legs(tables, node, arc)[0] + tables.serving[arc >> 1]
        node = tables.head[arc]
    state.recourse = state.ahead - driven - tables.to_depot[node]
    state.overtime = overtime(schedule, vehicle, state.ahead)


@routine
def expected(
    tables: Tables, schedule: Schedule, vehicle: int, row: int, length: int
) -> tuple[float, float]:
    """What a row of `routes` would cost the vehicle if it went straight on, and if it refilled."""
    after, source, draft = END, len(schedule.tasks), len(schedule.tasks) + 1
    for position in range(length - 1, -1, -1):
        arc = schedule.routes[row, position]
        task = schedule.tasks[arc >> 1]
        if source != draft and task.arc == arc and task.after == after:
            source = arc >> 1  # From here on it is a route whose values are known.
        else:
            step_back(tables, schedule.values, arc, after, source, draft)
            source = draft
        after = arc
    return _set_out(tables, schedule, vehicle, after, source)


@inline
def _set_out(
    tables: Tables, schedule: Schedule, vehicle: int, first: int, row: int
) -> tuple[float, float]:
    state, values = schedule.vehicles[vehicle], schedule.values
    value = value_at(tables, values, row, state.room)
    if state.busy:
        return value, np.inf
    straight, refilling = legs(tables, state.node, first)
    return straight + value, refilling + values[row, values.shape[1] - 1]


@inline
def overtime(schedule: Schedule, vehicle: int, ahead: float) -> float:
    """The price of a route's expected overtime. It sets in smoothly, since days differ."""
    limit, spread, price = schedule.shift
    over = (schedule.vehicles[vehicle].spent + ahead - limit) / spread
    return price * spread * (max(over, 0.0) + np.log1p(np.exp(-abs(over))))


@inline
def is_possible(schedule: Schedule, move: Move) -> bool:
    """Whether the stretches exist, may still move, and do not overlap."""
    one, other = schedule.vehicles[move.one], schedule.vehicles[move.other]
    apart = move.one != move.other or move.end <= move.other_start or move.other_end <= move.start
    return (
        apart
        and one.working & other.working == 1
        and one.busy <= move.start <= move.end <= one.length
        and other.busy <= move.other_start <= move.other_end <= other.length
        and move.end - move.start + move.other_end - move.other_start > 0
    )


@inline
def at_stake(schedule: Schedule, move: Move) -> float:
    """The most that a move can save in refills, failures and overtime."""
    one, other = schedule.vehicles[move.one], schedule.vehicles[move.other]
    others = other.recourse + other.overtime if move.other != move.one else 0.0
    return one.recourse + one.overtime + others


@inline
def extra_driving(tables: Tables, schedule: Schedule, move: Move) -> float:
    """What a move adds to the driving at the ends of the stretches: a quick first test."""
    one = move.one, move.start, move.end
    other = move.other, move.other_start, move.other_end
    if move.one == move.other and (move.end == move.other_start or move.other_end == move.start):
        if move.start < move.end:
            return 0.0
        one = other  # The other stretch is reversed where it is.
    extra = _relinking(tables, schedule, one, other, move.other_reverses)
    if one != other:
        extra += _relinking(tables, schedule, other, one, move.reverses)
    return extra


@inline
def _relinking(tables: Tables, schedule: Schedule, old: Any, new: Any, reverses: bool) -> float:
    """The driving to and from a `new` stretch, less the `old`. Each is (vehicle, start, end)."""
    routes, dist, tail, head = schedule.routes, tables.dist, tables.tail, tables.head
    vehicle, start, end = old
    state = schedule.vehicles[vehicle]
    before = head[routes[vehicle, start - 1]] if start else state.node
    after = tail[routes[vehicle, end]] if end < state.length else tables.depot
    now = then = dist[before, after]
    if start < end:
        first, last = routes[vehicle, start], routes[vehicle, end - 1]
        now = dist[before, tail[first]] + dist[head[last], after]
    vehicle, start, end = new
    if start < end:
        first, last = routes[vehicle, start], routes[vehicle, end - 1]
        if reverses:
            first, last = tables.turned[last], tables.turned[first]
        then = dist[before, tail[first]] + dist[head[last], after]
    return then - now


@routine
def draft(tables: Tables, schedule: Schedule, move: Move) -> tuple[int, int]:
    """Write the new route of `move.one`, then that of another vehicle. Return their lengths."""
    old = move.one, move.start, move.end, move.reverses
    new = move.other, move.other_start, move.other_end, move.other_reverses
    is_within = move.one == move.other
    if is_within and move.other_end <= move.start:
        old, new = new, old
    routes, row, length, first, at = schedule.routes, len(schedule.vehicles), 0, 0, 0
    for side in range(2):
        # Within one route, the second side goes on where the first has ended.
        vehicle, start, end, _ = old
        last = new[1] if is_within and not side else schedule.vehicles[vehicle].length
        for piece in range(3):
            source, low, high, reverses = new
            if piece != 1:
                source, reverses = vehicle, False
                low, high = (end, last) if piece else (first, start)
            for offset in range(high - low):
                arc = routes[source, high - 1 - offset if reverses else low + offset]
                routes[row, at] = tables.turned[arc] if reverses else arc
                at += 1
        old, new = new, old
        if is_within:
            first, length = last, at
        elif not side:
            row, length, at = row + 1, at, 0
    return length, 0 if is_within else at


@inline
def make(tables: Tables, schedule: Schedule, move: Move) -> None:
    """Carry out a move."""
    lengths = draft(tables, schedule, move)
    for side in range(1 + (move.other != move.one)):
        vehicle = move.other if side else move.one
        adopt(tables, schedule, vehicle, len(schedule.vehicles) + side, lengths[side])
