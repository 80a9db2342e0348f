"""`Plan`: the policy, and its file."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from deap_transfer import kernel
from deap_transfer.errors import InputError
from deap_transfer.io.documents import Format, validate
from deap_transfer.io.files import StrPath, read_bytes
from deap_transfer.ucarp.model.instance import MAX_AMOUNT, MAX_VEHICLES, Instance
from deap_transfer.ucarp.model.objective import Outcomes
from deap_transfer.ucarp.model.samples import Samples
from deap_transfer.ucarp.planning.compiled import simulate_block
from deap_transfer.ucarp.planning.following import PlannedFleet, Start, hand_out
from deap_transfer.ucarp.planning.options import FOLLOW, LANGUAGE, TERMINALS
from deap_transfer.ucarp.planning.schedule import Shift, new_schedule
from deap_transfer.ucarp.planning.values import Tables, tables_of
from deap_transfer.ucarp.policies.priorities import Strategy
from deap_transfer.ucarp.simulation.layout import layout_of

FORMAT = Format("plan", "deap_transfer.plan", 2, max_bytes=4 * 2**20)
MAX_TASKS = 1_000


class Stop(NamedTuple):
    """A task in a route. It goes by its nodes, so that a plan outlasts a change to the streets."""

    start: str
    end: str
    twin: int = 0  # how many streets between the same nodes are listed before it
    refills: bool = False  # in a fixed plan: whether a trip begins with it
    demand: tuple[float, float] | None = None  # the mean and the SD on recorded days


@dataclass(frozen=True, repr=False)
class Plan(Strategy):
    """A route for each vehicle, and a rule for when to leave it. `plan` makes one.

    It is a policy for `evaluate`, `simulate` and `Dispatcher`. On a changed network or with a
    smaller fleet, the tasks that have no vehicle are first worked into the routes.

    Attributes
    ----------
    routes
        Each vehicle's tasks, in order. Each has its `start` and `end` nodes, as text.
    tree
        The expression that ranks a vehicle's options. ``"LEAVE"`` keeps to the routes, and refills
        at the best moments.
    loading
        Of a `fixed_plan`: the share of the capacity that its trips were planned to fill.
    shift, balances
        The `limit`, `spread` and `price` of long routes, and whether they only serve to share the
        work, so that the limit grows when the fleet shrinks.
    unit
        That of the costs, and an average task's cost in it, to convert the limit into another.
    """

    _terminals: ClassVar[Mapping[str, str]] = TERMINALS
    routes: tuple[tuple[Stop, ...], ...]
    tree: str = FOLLOW
    loading: float | None = None
    shift: Shift = Shift()  # noqa: RUF009 - it is a tuple
    balances: bool = False
    unit: tuple[str, float] | None = None

    def save(self, path: StrPath) -> None:
        """Write the plan as JSON, atomically."""
        routes = [[stop._asdict() for stop in route] for route in self.routes]
        named = {"routes": routes, "shift": self.shift._asdict()}
        FORMAT.write(path, FORMAT.header | asdict(self) | named)

    @classmethod
    def load(cls, path: StrPath) -> Plan:
        """Read a file that `save` wrote, such as ``policy.json`` in a run's folder."""
        return FORMAT.read(path, lambda data: validate(cls, data)._checked())

    def _checked(self) -> Plan:
        stops = [stop for route in self.routes for stop in route]
        amounts = [*self.shift, *(value for stop in stops for value in stop.demand or ())]
        if not (
            0 < len(self.routes) <= MAX_VEHICLES
            and 0 < len(set(map(_street, stops))) == len(stops) <= MAX_TASKS
            and all(0 <= amount <= MAX_AMOUNT for amount in amounts)
            and self.shift.spread > 1 / MAX_AMOUNT
        ):
            raise InputError("the content is damaged: it is no plan that could be driven")
        LANGUAGE.encode([self.tree])
        return self

    def _fleet(self, instance: Instance, size: int) -> PlannedFleet:
        start, forest = start_of(self, instance, size), LANGUAGE.encode([self.tree])[0]
        return PlannedFleet(instance, start, forest)

    def _outcomes(
        self, instance: Instance, days: Samples, size: int, shift: float | None, threads: int | None
    ) -> Outcomes:
        start, forest = start_of(self, instance, size), LANGUAGE.encode([self.tree])[0]
        table = np.empty((len(Outcomes._fields), 1, len(days)))
        arrays = days.demand, days.cost, np.isinf(days.cost).any(axis=1)
        given = layout_of(instance), *start[:3], forest, *arrays, float(shift or math.inf), table
        kernel.in_threads(partial(simulate_block, *given), 1, len(days), threads)
        return Outcomes(*table)

    def __repr__(self) -> str:
        kind = f"fixed at loading {self.loading:g}" if self.loading else f"tree {self.tree}"
        return f"<Plan: {sum(map(len, self.routes))} tasks, {len(self.routes)} routes, {kind}>"


def fits(plan: Plan, instance: Instance) -> bool:
    """Tell whether a plan holds at least half of the instance's tasks."""
    planned = {_street(stop) for route in plan.routes for stop in route}
    tasks = np.flatnonzero(instance.required).tolist()
    streets = list(_edges_by_street(instance))
    return 2 * sum(streets[edge] in planned for edge in tasks) >= len(tasks)


def start_of(plan: Plan, instance: Instance, size: int) -> Start:
    """Lay a plan out for an instance and a fleet."""
    require_plannable(instance)
    if not fits(plan, instance):
        raise InputError(f"the plan is for other streets than those of {instance.name}")
    edges = _edges_by_street(instance)
    routes: list[list[int]] = [[] for _ in range(max(size, len(plan.routes)))]
    mean, sd = instance.demand.copy(), instance.demand * instance.demand_sd
    refills, unplanned = np.zeros(instance.n_edges, bool), instance.required.copy()
    for arcs, stops in zip(routes, plan.routes, strict=False):
        begins_trip = False
        for stop in stops:
            edge = _edge_of(stop, instance, edges, unplanned)
            begins_trip = begins_trip or stop.refills
            if edge is not None and unplanned[edge]:
                is_reversed = _is_reversed(stop, instance, edge)
                arcs.append(2 * edge + (is_reversed and not instance.one_way.item(edge)))
                mean[edge], sd[edge] = stop.demand or (mean[edge], sd[edge])
                unplanned[edge], refills[edge], begins_trip = False, begins_trip, False
    tables = tables_of(instance, mean, sd)
    shift = plan.shift.stretched(max(len(plan.routes) / size, 1.0) if plan.balances else 1.0)
    if plan.unit and plan.unit[0] != instance.unit and plan.unit[1] > 0:
        shift = shift.stretched(tables.unit / plan.unit[1])
    schedule = new_schedule(tables, routes[:size], shift, spare=instance.n_tasks)
    start = Start(tables, schedule, refills if plan.loading else refills[:0], plan.balances)
    hand_out(start, [*routes[size:], (2 * np.flatnonzero(unplanned)).tolist()])
    return start


def is_plan_file(path: Path) -> bool:
    """Tell a saved plan from other policies, by its content."""
    with suppress(InputError, OSError):
        return f'"{FORMAT.name}"'.encode() in read_bytes(path, FORMAT.max_bytes)
    return False


def require_plannable(instance: Instance) -> None:
    """Refuse a network that would take too long to plan."""
    if instance.n_tasks > MAX_TASKS:
        fault = f"{instance.name} has {instance.n_tasks:,} tasks, and a plan can have {MAX_TASKS:,}"
        raise InputError(f"{fault}; use retrain for a policy without a plan, or plan each district")


def stops_of(
    instance: Instance, tables: Tables, routes: Sequence[Sequence[int]], refills: Any = ()
) -> tuple[tuple[Stop, ...], ...]:
    """Name the arcs of routes. Those in `refills` begin a trip."""
    streets = list(_edges_by_street(instance))

    def stop(arc: int) -> Stop:
        edge = arc // 2
        start, end = (str(instance.nodes[nodes[arc]]) for nodes in (tables.tail, tables.head))
        demand = tables.demand.item(edge), tables.demand_sd.item(edge)
        usual = instance.demand.item(edge), instance.demand.item(edge) * instance.demand_sd
        return Stop(
            start, end, streets[edge][2], arc in refills, None if demand == usual else demand
        )

    return tuple(tuple(map(stop, route)) for route in routes)


def _street(stop: Stop) -> tuple[str, str, int]:
    return min(stop.start, stop.end), max(stop.start, stop.end), stop.twin


def _is_reversed(stop: Stop, instance: Instance, edge: int) -> bool:
    return str(instance.nodes[instance.ends[edge, 0]]) != stop.start


def _edge_of(
    stop: Stop, instance: Instance, edges: Mapping[Any, int], unplanned: np.ndarray
) -> int | None:
    """Find a stop's street. One-way streets between two nodes may have changed places."""
    edge = edges.get(_street(stop))
    if edge is None or not instance.one_way[edge]:
        return edge
    is_reversed = _is_reversed(stop, instance, edge)
    if unplanned[edge] and not is_reversed:
        return edge
    ends = instance.ends[edge, ::-1] if is_reversed else instance.ends[edge]
    same_way = np.flatnonzero((instance.ends == ends).all(1) & instance.one_way & unplanned)
    return same_way.item(0) if same_way.size else edge


def _edges_by_street(instance: Instance) -> dict[tuple[str, str, int], int]:
    seen: Counter[tuple[str, str]] = Counter()
    edges = {}
    for edge, ends in enumerate(instance.ends.tolist()):
        one, other = sorted(str(instance.nodes[node]) for node in ends)
        edges[one, other, seen[one, other]] = edge
        seen[one, other] += 1
    return edges
