"""The expected cost of a route whose vehicle refills at the best moments.

This is a dynamic program over the position in the route and the room in the vehicle. Room is kept
in levels: level k stands for ``(k + 0.5) * step``, and the top level for an empty vehicle. A row of
values holds, for each level, the expected cost from the start of a task to the end of the route.
Edge e has the arcs 2e, as listed, and 2e + 1, reversed.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from deap_transfer.kernel import inline, routine
from deap_transfer.kernel.lanes import WIDTH, load, spread, store, where
from deap_transfer.ucarp.model.instance import Instance
from deap_transfer.ucarp.simulation.network import network_of

END = -1  # in place of an arc: the depot, for good
_LEVELS_PER_TASK, _FEWEST_LEVELS, _MOST_LEVELS = 4, 48, 160
_NORMAL = ndtri((np.arange(200) + 0.5) / 200)
_ROUNDING_VARIANCE = 1 / 6  # what it adds to share a number between the two nearest levels


class Tables(NamedTuple):
    """All that a plan knows before the day."""

    depot: int
    n_tasks: int
    capacity: float
    step: float
    unit: float  # the cost of an average task, with a trip to the depot for each load
    dist: np.ndarray
    to_depot: np.ndarray  # from each node
    from_depot: np.ndarray  # to each node; it includes the unloading that ends the trip
    tail: np.ndarray  # of each arc
    head: np.ndarray
    turned: np.ndarray  # the other direction, or the arc itself if it is one-way
    failure: np.ndarray  # what it adds to the cost to become full along the arc
    task_number: np.ndarray  # of each edge: how many tasks are listed before it
    serving: np.ndarray
    demand: np.ndarray
    demand_sd: np.ndarray
    full_loads: np.ndarray  # the expected number of them in the demand
    chances: np.ndarray  # [edge, level]: that the rest of the demand takes this many levels
    support: np.ndarray  # [edge, 2]: the range of levels that have a chance


def tables_of(instance: Instance, mean: np.ndarray, sd: np.ndarray) -> Tables:
    """Lay an instance out, with normal demands of this `mean` and `sd` for each edge."""
    network, depot, tasks = network_of(instance), instance.depot, instance.required
    tail, head = instance.ends.ravel(), instance.ends[:, ::-1].ravel()
    to_depot = network.dist_to[depot].copy()
    from_depot = network.dist[depot] + instance.unloading_cost
    failure = to_depot[head] + from_depot[tail] + instance.cost.repeat(2)
    loads = max(mean[tasks].sum() / instance.capacity, 1.0)
    wanted = np.clip(_LEVELS_PER_TASK * instance.n_tasks / loads, _FEWEST_LEVELS, _MOST_LEVELS)
    levels = int(wanted) // WIDTH * WIDTH
    step = instance.capacity / (levels - 0.5)
    trips = loads * failure[::2][tasks].mean()
    chances, full_loads = np.zeros((instance.n_edges, levels)), np.zeros(instance.n_edges)
    chances[:, 0] = 1.0
    for edge in np.flatnonzero(mean):
        chances[edge], full_loads[edge] = _in_levels(mean[edge] / step, sd[edge] / step, levels)
    possible = chances > 0
    return Tables(
        depot=int(depot),
        n_tasks=instance.n_tasks,
        capacity=float(instance.capacity),
        step=step,
        unit=float(instance.serving_cost[tasks].sum() + trips) / instance.n_tasks or 1.0,
        dist=network.dist,
        to_depot=to_depot,
        from_depot=from_depot,
        tail=tail.astype(np.int64),
        head=head.astype(np.int64),
        turned=np.arange(len(tail)) ^ ~instance.one_way.repeat(2),
        failure=failure,
        task_number=np.cumsum(tasks) - tasks,
        serving=np.array(instance.serving_cost, float),
        demand=np.array(mean, float),
        demand_sd=np.array(sd, float),
        full_loads=full_loads,
        chances=chances,
        support=np.column_stack([possible.argmax(1), levels - possible[:, ::-1].argmax(1)]),
    )


def _in_levels(mean: float, sd: float, levels: int) -> tuple[np.ndarray, float]:
    """Round a demand to levels so that its mean stays and, if it can, its variance."""
    demands = np.maximum(mean + sd * _NORMAL, 0.0)
    centre, variance = demands.mean(), max(demands.var(), _ROUNDING_VARIANCE)
    demands = centre + (demands - centre) * np.sqrt(1 - _ROUNDING_VARIANCE / variance)
    below, share = np.divmod(demands, 1)
    full_loads, rest = np.divmod(np.append(below, below + 1).astype(np.int64), levels)
    weights = np.append(1 - share, share) / len(demands)
    return np.bincount(rest, weights, levels), (full_loads * weights).sum()


@inline
def legs(tables: Tables, node: int, arc: int) -> tuple[float, float]:
    """The cost from a node to an arc: straight on, and by way of the depot."""
    if arc == END:
        return tables.to_depot[node], tables.to_depot[node]
    start = tables.tail[arc]
    refilling = tables.to_depot[node] + tables.from_depot[start]
    return refilling if node == tables.depot else tables.dist[node, start], refilling


@routine
def step_back(tables: Tables, values: np.ndarray, arc: int, after: int, row: int, out: int) -> None:
    """Write the values of `arc` into row `out`, given in `row` those of the arc `after` it.

    The last two rows of `values` are for working in.
    """
    levels, edge, work = values.shape[1], arc >> 1, len(values) - 2
    straight, refilling = legs(tables, tables.head[arc], after)
    refilled, failure = refilling + values[row, levels - 1], tables.failure[arc]
    # The two rows lie end to end. A demand that takes the room below zero so lands in the first,
    # on the room that is left after a trip to the depot, and pays for that trip.
    for level in range(0, levels, WIDTH):
        going_on = load(values, row, level) + straight
        best = where(going_on < refilled, going_on, refilled)
        store(values, work, level, best + failure)
        store(values, work + 1, level, best)
    certain = tables.serving[edge] + tables.full_loads[edge] * failure
    least, end = tables.support[edge, 0], tables.support[edge, 1]
    for level in range(0, levels, WIDTH):
        total = spread(certain)
        for taken in range(least, end):
            total = total + load(values, work + 1, level - taken) * tables.chances[edge, taken]
        store(values, out, level, total)


@inline
def value_at(tables: Tables, values: np.ndarray, row: int, room: float) -> float:
    """Read a row of values between its levels."""
    place = max(room / tables.step - 0.5, 0.0)
    level = min(int(place), values.shape[1] - 2)
    return values[row, level] + (place - level) * (values[row, level + 1] - values[row, level])


@inline
def risk(tables: Tables, edge: int, room: float) -> float:
    """The chance that a task does not fit."""
    chance = tables.full_loads[edge]
    for taken in range(tables.support[edge, 0], tables.support[edge, 1]):
        chance += tables.chances[edge, taken] * min(max(taken + 0.5 - room / tables.step, 0.0), 1.0)
    return min(chance, 1.0)
