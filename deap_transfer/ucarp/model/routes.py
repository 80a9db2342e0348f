"""What a simulation drove."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Route:
    """One vehicle's day. Step i leads from ``nodes[i]`` to ``nodes[i + 1]``.

    Attributes
    ----------
    nodes
        The nodes that it passed, as the instance labels them, from the depot and back to it.
    served
        The share of the edge's demand that each step served: 0 for deadheading.
    edges
        The edge of each step, as its position in file order.
    clocks
        The cost so far, after each step.
    """

    nodes: list[Hashable]
    served: list[float]
    edges: list[int]
    clocks: list[float]

    @property
    def cost(self) -> float:
        return self.clocks[-1] if self.clocks else 0.0


@dataclass(frozen=True)
class Routes(Sequence[Route]):
    """Every vehicle's `Route`, in the vehicles' order."""

    routes: tuple[Route, ...]

    @property
    def total_cost(self) -> float:
        # Not `sum`, which rounds differently from Python 3.12 on.
        total = 0.0
        for route in self.routes:
            total += route.cost
        return total

    def __getitem__(self, index: Any) -> Any:
        return self.routes[index]

    def __len__(self) -> int:
        return len(self.routes)

    def __str__(self) -> str:
        lines = [
            f"vehicle {number}: cost {route.cost:.2f}: {' '.join(map(str, route.nodes))}"
            for number, route in enumerate(self.routes, 1)
        ]
        return "\n".join([*lines, f"total cost {self.total_cost:.2f}"])
