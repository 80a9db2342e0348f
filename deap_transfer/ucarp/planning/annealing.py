"""Simulated annealing of routes on their expected cost."""

from __future__ import annotations

import numpy as np

from deap_transfer.kernel import inline, jit
from deap_transfer.ucarp.planning import schedule as schedules
from deap_transfer.ucarp.planning.schedule import Move, Schedule, objective, routes_of, set_routes
from deap_transfer.ucarp.planning.values import Tables

_ROUNDS = 50
_NEIGHBOURS = 16
_COLDEST = 0.01  # temperatures are in the cost of an average task
# A small move seldom saves more than this share of what is at stake.
_LIKELY_SAVING = 0.3


def anneal(
    tables: Tables, schedule: Schedule, effort: int, hottest: float, rng: np.random.Generator
) -> None:
    """Improve a schedule in place. `effort` counts moves, and the tasks of the routes priced."""
    best = routes_of(schedule)
    tasks = np.array([arc // 2 for route in best for arc in route], np.int64)
    if not len(tasks):
        return
    ends = np.stack([tables.tail[2 * tasks], tables.head[2 * tasks]])
    apart = np.min([tables.dist[np.ix_(a, b)] for a in ends for b in ends], axis=0)
    np.fill_diagonal(apart, np.inf)
    nearest = np.argsort(np.minimum(apart, apart.T), axis=1, kind="stable")[:, :_NEIGHBOURS]
    least = objective(schedule)
    for heat in [*np.geomspace(hottest, _COLDEST, _ROUNDS - 1), 0.0]:
        if not heat:
            set_routes(tables, schedule, best)
        _walk(tables, schedule, tasks, tasks[nearest], effort // _ROUNDS, heat * tables.unit, rng)
        if (cost := objective(schedule)) <= least:
            least, best = cost, routes_of(schedule)
    set_routes(tables, schedule, best)


@jit
def _walk(
    tables: Tables,
    schedule: Schedule,
    tasks: np.ndarray,
    neighbours: np.ndarray,
    effort: int,
    temperature: float,
    rng: np.random.Generator,
) -> None:
    while effort > 0:
        dice = np.int64(rng.random() * 2.0**53)
        allowed = -temperature * np.log(1.0 - rng.random())
        move = _random_move(schedule, tasks, neighbours, dice)
        effort -= 1 + _try(tables, schedule, move, allowed)


@inline
def _random_move(schedule: Schedule, tasks: np.ndarray, neighbours: np.ndarray, dice: int) -> Move:
    """A move that brings a task, with a stretch beyond it, next to a neighbour of its own.

    Of 16 kinds, 0 goes to the end of any route instead, 1 reverses in place, 2 to 6 give nothing
    in return, 7 to 12 give a few tasks, and the rest are 2-opt moves. `dice` is 53 random bits.
    """
    follows, reverses, kind, size = dice & 1, dice >> 1 & 1, dice >> 2 & 15, dice >> 6 & 7
    index = ((dice >> 9 & 0xFFFFF) * len(tasks)) >> 20
    pick = ((dice >> 29 & 0xFF) * (dice >> 37 & 0xFF) * neighbours.shape[1]) >> 16
    task, near = schedule.tasks[tasks[index]], schedule.tasks[neighbours[index, pick]]
    one, other = near.vehicle, task.vehicle
    cut = near.position + follows
    if kind == 0:
        one = (dice >> 29) % len(schedule.vehicles)
        cut = schedule.vehicles[one].busy if follows else schedule.vehicles[one].length
    mine, theirs = schedule.vehicles[one], schedule.vehicles[other]
    taken = 1 if size < 4 else size - 2
    given = 0 if kind < 7 else 1 if kind < 10 else (dice >> 45 & 3) + 1
    if kind == 1:
        return Move(other, task.position, task.position, False, other, task.position,
                    task.position + taken, True)  # fmt: skip
    if kind >= 13 and one == other:
        start, end = min(cut, task.position + follows), max(cut, task.position + follows)
        return Move(one, start, start, False, one, start, end, True)
    if kind >= 13 or (kind == 0 and size >= 6):
        taken = given = len(tasks)  # as far as the routes go
    start, end = (
        (cut, min(cut + given, mine.length)) if follows else (max(cut - given, mine.busy), cut)
    )
    if follows != reverses:
        first, last = task.position, min(task.position + taken, theirs.length)
    else:
        first, last = max(task.position + 1 - taken, theirs.busy), task.position + 1
    gives_reversed = reverses if given == len(tasks) else dice >> 47 & 1
    return Move(one, start, end, gives_reversed == 1, other, first, last, reverses == 1)


@inline
def _try(tables: Tables, schedule: Schedule, move: Move, allowed: float) -> int:
    """Make the move unless it adds more than is `allowed`. Return the effort that this took."""
    if not schedules.is_possible(schedule, move):
        return 0
    hope = _LIKELY_SAVING * schedules.at_stake(schedule, move)
    if schedules.extra_driving(tables, schedule, move) > allowed + hope:
        return 0
    lengths, change = schedules.draft(tables, schedule, move), 0.0
    for side in range(1 + (move.other != move.one)):
        number, row = move.other if side else move.one, len(schedule.vehicles) + side
        ahead = min(schedules.expected(tables, schedule, number, row, lengths[side]))
        old = schedule.vehicles[number]
        change += ahead + schedules.overtime(schedule, number, ahead) - old.ahead - old.overtime
    if change < allowed:
        schedules.make(tables, schedule, move)
    return lengths[0] + lengths[1]
