"""The plain simulator: the routing model in readable Python, for any policy."""

from __future__ import annotations

import math

from deap_transfer.ucarp.model.routes import Route, Routes
from deap_transfer.ucarp.model.samples import Sample
from deap_transfer.ucarp.simulation.fleet import Fleet, Vehicle


class Day:
    """Drives a fleet through one sample, and tells it each value only when a vehicle meets it."""

    def __init__(self, fleet: Fleet, sample: Sample) -> None:
        self.fleet, self.instance = fleet, fleet.instance
        self.demand, self.cost = sample.demand.tolist(), sample.cost.tolist()
        self.has_closures = math.inf in self.cost
        self.left = [1.0] * len(self.demand)  # the share of each task that is still to be served
        self.clocks = dict.fromkeys(fleet.vehicles, 0.0)  # of those that have not finished
        start = self.instance.nodes[fleet.depot]
        self.routes = {vehicle: Route([start], [], [], [], []) for vehicle in fleet.vehicles}

    def run(self) -> Routes:
        while self.clocks:
            self.act(min(self.clocks, key=self.clocks.__getitem__))
        return Routes(tuple(self.routes.values()), self.instance)

    def act(self, vehicle: Vehicle) -> None:
        if self.has_closures:
            self.notice_closures(vehicle.node)
        goal = self.fleet.next_goal(vehicle)
        if goal is None:
            del self.clocks[vehicle]
        elif goal == vehicle.node:
            self.serve(vehicle)
        else:
            vehicle.node, edge = self.fleet.first_step(vehicle.node, goal)
            self.log_step(vehicle, edge, 0.0, self.cost[edge])

    def notice_closures(self, node: int) -> None:
        found = {edge for _, edge, _ in self.fleet.streets_at(node) if self.cost[edge] == math.inf}
        if not found <= self.fleet.known_closed:
            self.fleet.known_closed |= found

    def serve(self, vehicle: Vehicle) -> None:
        edge = vehicle.arc // 2
        demand, room = self.demand[edge], self.fleet.capacity - vehicle.load
        fails = demand * self.left[edge] > room
        share = room / demand if fails else self.left[edge]
        self.left[edge] -= share
        self.fleet.record_service(vehicle, demand * share, finished=not fails)
        driving = self.cost[edge] if self.cost[edge] < math.inf else self.instance.cost.item(edge)
        serving = self.instance.serving_cost.item(edge)
        self.log_step(vehicle, edge, share, serving * share + driving * (1 - share))

    def log_step(self, vehicle: Vehicle, edge: int, share: float, cost: float) -> None:
        self.clocks[vehicle] += cost
        if vehicle.node == self.fleet.depot and vehicle.load > 0:
            self.clocks[vehicle] += self.instance.unloading_cost
        route = self.routes[vehicle]
        route.nodes.append(self.instance.nodes[vehicle.node])
        route.served.append(share)
        route.edges.append(edge)
        route.clocks.append(self.clocks[vehicle])
        route.loads.append(vehicle.load)  # type: ignore[attr-defined]
