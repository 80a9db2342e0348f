"""The plain simulator: the routing model in readable Python, for any policy."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from deap_transfer.ucarp.model.graph import distances
from deap_transfer.ucarp.model.instance import Instance
from deap_transfer.ucarp.model.routes import Route, Routes
from deap_transfer.ucarp.model.samples import Sample
from deap_transfer.ucarp.policies.priorities import Priority
from deap_transfer.ucarp.simulation.network import network_of


class Arc(NamedTuple):
    """A task in one direction. The task goes by the number of its edge."""

    tail: int
    head: int
    edge: int


class Errand(Enum):
    DECIDE = auto()
    TO_TASK = auto()
    REFILL = auto()
    HOME = auto()
    FINISHED = auto()


@dataclass(eq=False)
class Vehicle:
    node: int
    free_at: int
    route: Route
    errand: Errand = Errand.DECIDE
    arc: Arc = field(init=False)
    left: float = 1.0
    load: float = 0.0
    clock: float = 0.0


class Day:
    """One simulation of one policy on one sample."""

    def __init__(self, instance: Instance, priority: Priority, sample: Sample, fleet: int) -> None:
        self.instance, self.priority = instance, priority
        self.network = network = network_of(instance)
        self.depot, self.capacity = instance.depot, instance.capacity
        self.demand, self.cost = sample.demand.tolist(), sample.cost.tolist()
        columns = (network.tails, network.heads, network.edges)
        self.arcs = [Arc(*arc) for arc in np.column_stack(columns).tolist()]
        self.unassigned = list(self.arcs)
        self.remaining = {arc.edge for arc in self.arcs}
        self.known_closed: set[int] = set()
        start = instance.nodes[self.depot]
        self.vehicles = [
            Vehicle(self.depot, self.depot, Route([start], [], [], [])) for _ in range(fleet)
        ]

    def run(self) -> Routes:
        while active := [v for v in self.vehicles if v.errand is not Errand.FINISHED]:
            self.act(min(active, key=lambda vehicle: vehicle.clock))
        return Routes(tuple(vehicle.route for vehicle in self.vehicles))

    def act(self, vehicle: Vehicle) -> None:
        self.notice_closures(vehicle.node)
        if vehicle.node == self.depot:
            vehicle.load = 0.0
            if vehicle.errand is Errand.REFILL:
                vehicle.errand = Errand.TO_TASK
            elif vehicle.errand is not Errand.TO_TASK:
                vehicle.errand = Errand.DECIDE if self.unassigned else Errand.FINISHED
        if vehicle.errand is Errand.DECIDE:
            self.decide(vehicle)
        elif vehicle.errand is Errand.TO_TASK and vehicle.node == vehicle.arc.tail:
            self.serve(vehicle)
        elif vehicle.errand is not Errand.FINISHED:
            self.move(vehicle, vehicle.arc.tail if vehicle.errand is Errand.TO_TASK else self.depot)

    def decide(self, vehicle: Vehicle) -> None:
        candidates = self.unassigned
        if vehicle.node != self.depot:
            candidates = [arc for arc in candidates if self.is_worthwhile(vehicle, arc)]
        if not candidates:
            vehicle.errand, vehicle.free_at = Errand.HOME, self.depot
            return
        chosen = self.choose(vehicle, candidates)
        self.unassigned = [arc for arc in self.unassigned if arc.edge != chosen.edge]
        vehicle.errand, vehicle.arc, vehicle.left = Errand.TO_TASK, chosen, 1.0
        vehicle.free_at = chosen.head

    def choose(self, vehicle: Vehicle, candidates: list[Arc]) -> Arc:
        def rank(arc: Arc) -> tuple[bool, float, int, int]:
            terminals = (self.terminal(name, vehicle, arc) for name in self.priority.terminals)
            priority = self.priority.function(*terminals)
            unranked = math.isnan(priority)
            return unranked, 0.0 if unranked else priority, arc.tail, arc.head

        return min(candidates, key=rank)

    def is_worthwhile(self, vehicle: Vehicle, arc: Arc) -> bool:
        """Whether the task should fit, and is not as near by way of the depot."""
        direct = self.dist(vehicle.node, arc.tail)
        saving = self.dist(self.depot, vehicle.node) + self.dist(self.depot, arc.tail) - direct
        fits = self.instance.demand[arc.edge] <= self.capacity - vehicle.load
        return fits and saving > self.network.tolerance * direct

    def terminal(self, name: str, vehicle: Vehicle, arc: Arc) -> float:
        return _TERMINALS[name](self, vehicle, arc)

    def cfr1(self, vehicle: Vehicle, arc: Arc) -> float:
        rivals = [other for other in self.vehicles if other is not vehicle]
        if vehicle.node != self.depot:
            demand = self.instance.demand.item(arc.edge)
            rivals = [other for other in rivals if other.load + demand <= self.capacity]
        return min((self.reach(other, arc) for other in rivals), default=math.inf)

    def rq1(self, vehicle: Vehicle, arc: Arc) -> float:
        rivals = [other for other in self.vehicles if other is not vehicle]
        closest = min(rivals, key=lambda other: self.reach(other, arc), default=None)
        return self.capacity - closest.load if closest else 0.0

    def nearest_task(self, arc: Arc) -> tuple[float, float]:
        """The distance from this arc's head to the nearest other remaining task, and its demand."""
        for task in self.network.nearby_tasks[arc.head]:
            tail, head, edge = self.arcs[2 * task]
            if edge in self.remaining and edge != arc.edge:
                distance = min(self.dist(arc.head, tail), self.dist(arc.head, head))
                return distance, self.instance.demand.item(edge)
        return 0.0, 0.0

    def reach(self, vehicle: Vehicle, arc: Arc) -> float:
        return self.dist(vehicle.free_at, arc.tail)

    def dist(self, start: int, end: int) -> float:
        return self.network.dist.item(start, end)

    def serve(self, vehicle: Vehicle) -> None:
        edge = vehicle.arc.edge
        demand, room = self.demand[edge], self.capacity - vehicle.load
        if demand * vehicle.left > room:
            share = room / demand
            vehicle.left -= share
            vehicle.errand = Errand.REFILL
        else:
            share = vehicle.left
            vehicle.errand = Errand.DECIDE
            self.remaining.remove(edge)
        cost = self.cost[edge] if self.cost[edge] < math.inf else self.instance.cost.item(edge)
        vehicle.load += demand * share
        vehicle.clock += self.instance.serving_cost.item(edge) * share + cost * (1 - share)
        self.arrive(vehicle, vehicle.arc.head, edge, share)

    def move(self, vehicle: Vehicle, goal: int) -> None:
        neighbour, edge = self.first_step(vehicle.node, goal)
        vehicle.clock += self.cost[edge]
        self.arrive(vehicle, neighbour, edge, 0.0)

    def arrive(self, vehicle: Vehicle, node: int, edge: int, share: float) -> None:
        vehicle.node = node
        vehicle.route.nodes.append(self.instance.nodes[node])
        vehicle.route.served.append(share)
        vehicle.route.edges.append(edge)
        vehicle.route.clocks.append(vehicle.clock)

    def first_step(self, start: int, goal: int) -> tuple[int, int]:
        """The neighbour and the edge that begin a shortest path, around known closures."""
        instance, to_goal = self.instance, self.network.dist[goal]
        if self.known_closed:
            is_open = np.delete(np.arange(instance.n_edges), list(self.known_closed))
            ends, cost = instance.ends[is_open], instance.cost[is_open]
            to_goal = distances(instance.n_nodes, ends, cost, goal)

        def shortest_steps(node: int) -> Iterator[tuple[int, int]]:
            for neighbour, edge in self.ways_out(node):
                before, after = to_goal[node], to_goal[neighbour]
                waste = instance.cost[edge] + after - before
                is_shortest = after <= before and waste <= self.network.tolerance * before
                if is_shortest and edge not in self.known_closed:
                    yield neighbour, edge

        def edges_left(node: int) -> int:
            count, reached = 0, {node}
            while goal not in reached:
                count += 1
                reached = {after for node in reached for after, _ in shortest_steps(node)}
            return count

        # A step along a free road must leave fewer edges to go, or the vehicle could circle.
        return next(
            (neighbour, edge)
            for neighbour, edge in shortest_steps(start)
            if to_goal[neighbour] < to_goal[start] or edges_left(neighbour) < edges_left(start)
        )

    def notice_closures(self, node: int) -> None:
        self.known_closed.update(
            edge for _, edge in self.ways_out(node) if self.cost[edge] == math.inf
        )

    def ways_out(self, node: int) -> Iterator[tuple[int, int]]:
        """Each neighbour and edge: lowest-numbered neighbour first, then cheapest, then listed."""
        roads = self.network.roads
        ways = slice(roads.starts[node], roads.starts[node + 1])
        return zip(roads.neighbour[ways].tolist(), roads.edge[ways].tolist(), strict=True)


_TERMINALS: dict[str, Callable[[Day, Vehicle, Arc], float]] = {
    "CFH": lambda day, vehicle, arc: day.dist(vehicle.node, arc.tail),
    "CFR1": Day.cfr1,
    "CR": lambda day, vehicle, arc: day.dist(day.depot, vehicle.node),
    "CTD": lambda day, vehicle, arc: day.dist(day.depot, arc.head),
    "CTT1": lambda day, vehicle, arc: day.nearest_task(arc)[0],
    "DEM": lambda day, vehicle, arc: day.instance.demand.item(arc.edge),
    "DEM1": lambda day, vehicle, arc: day.nearest_task(arc)[1],
    "FRT": lambda day, vehicle, arc: 2 * len(day.remaining) / len(day.arcs),
    "FUT": lambda day, vehicle, arc: len(day.unassigned) / len(day.arcs),
    "FULL": lambda day, vehicle, arc: vehicle.load / day.capacity,
    "RQ": lambda day, vehicle, arc: day.capacity - vehicle.load,
    "RQ1": Day.rq1,
    "SC": lambda day, vehicle, arc: day.instance.serving_cost.item(arc.edge),
    "DC": lambda day, vehicle, arc: day.instance.cost.item(arc.edge),
    "CFD": lambda day, vehicle, arc: day.dist(day.depot, arc.tail),
}
