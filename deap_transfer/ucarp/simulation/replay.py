"""Routes on a large network: the compiled simulator decides, and the plain one follows."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from deap_transfer.ucarp.model.instance import Instance
from deap_transfer.ucarp.policies.priorities import Priority
from deap_transfer.ucarp.simulation.fleet import Fleet, Vehicle, edge_mask
from deap_transfer.ucarp.simulation.paths import plan_detour


class Replay(Fleet):
    """A fleet that makes the given choices, and takes its paths from the compiled tables."""

    def __init__(self, instance: Instance, priority: Priority, size: int, arcs: np.ndarray) -> None:
        """`arcs` are in the order of choosing, and numbered as in `Network`."""
        super().__init__(instance, priority, size)
        edges = self.network.edges[arcs]
        # `Network` numbers the arcs by task, and has a one-way task twice. `Fleet` goes by edge.
        self._arcs = iter((2 * edges + (arcs % 2) * ~instance.one_way[edges]).tolist())
        self._detours = lru_cache(size + 1)(self._detour)

    def choose(self, vehicle: Vehicle, candidates: np.ndarray) -> int:
        return next(self._arcs)

    def first_step(self, start: int, goal: int) -> tuple[int, int]:
        closed = self.known_closed
        steps = self._detours(closed, goal) if closed else self.network.first_steps[goal]
        edge = steps.item(start)
        tail, head = self.tail.item(2 * edge), self.head.item(2 * edge)
        return head if start == tail else tail, edge

    def _detour(self, closed: frozenset[int], goal: int) -> np.ndarray:
        steps = np.zeros(self.instance.n_nodes, np.uint16)
        plan_detour(self.network.roads, edge_mask(self.instance, closed), goal, steps)
        return steps
