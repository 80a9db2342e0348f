"""A plan as a table that a driver can follow without a computer."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from deap_transfer.ucarp.model.instance import Instance
from deap_transfer.ucarp.planning.policy import Plan, start_of
from deap_transfer.ucarp.planning.schedule import routes_of

HEADER = ("vehicle", "stop", "from", "to", "street", "name", "demand", "unload_first_below")


def rows_of(plan: Plan, instance: Instance) -> Iterator[tuple[object, ...]]:
    """Yield each vehicle's tasks, and the room below which it should first go to the depot."""
    tables, schedule, refills, _ = start_of(plan, instance, instance.vehicles)
    for vehicle, route in enumerate(routes_of(schedule), start=1):
        node = tables.depot
        for stop, arc in enumerate(route, start=1):
            edge, start, end = arc // 2, tables.tail[arc], tables.head[arc]
            detour = tables.to_depot[node] + tables.from_depot[start] - tables.dist[node, start]
            values = schedule.values[edge]
            levels = np.flatnonzero(values >= values[-1] + detour)
            room = min((levels.max(initial=-1) + 1) * tables.step, tables.capacity)
            if len(refills):
                room = tables.capacity * refills[edge]
            street = instance.nodes[start], instance.nodes[end], edge + 1, instance.edge(edge).name
            below = "" if node == tables.depot or not room else f"{room:.4g}"
            yield vehicle, stop, *street, f"{tables.demand[edge]:.6g}", below
            node = end
