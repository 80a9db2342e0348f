"""What a simulation drove."""

from __future__ import annotations

import operator
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

from deap_transfer.ucarp.model.instance import Instance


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
    loads
        The load after each step. A vehicle that is at the depot unloads before its next step.
    """

    nodes: list[Hashable]
    served: list[float]
    edges: list[int]
    clocks: list[float]
    loads: Sequence[float] = ()

    @property
    def cost(self) -> float:
        return self.clocks[-1] if self.clocks else 0.0


@dataclass(frozen=True)
class Routes(Sequence[Route]):
    """Every vehicle's `Route`, in the vehicles' order, and the instance that they drove on."""

    routes: tuple[Route, ...]
    instance: Instance | None = field(default=None, compare=False, repr=False)

    @property
    def total_cost(self) -> float:
        return _total(route.cost for route in self.routes)

    @property
    def makespan(self) -> float:
        """The cost of the longest route: when the last vehicle is back, if costs are times."""
        return max((route.cost for route in self.routes), default=0.0)

    def overtime(self, shift: float | None) -> float:
        """The sum of what the routes exceed a shift of this length by."""
        return _total(max(route.cost - shift, 0.0) for route in self.routes) if shift else 0.0

    def __getitem__(self, index: Any) -> Any:
        return self.routes[index]

    def __len__(self) -> int:
        return len(self.routes)

    def __str__(self) -> str:
        lines = [
            f"vehicle {number}: cost {route.cost:.2f}: {' '.join(map(str, route.nodes))}"
            for number, route in enumerate(self.routes, 1)
        ]
        return "\n".join(
            [*lines, f"total cost {self.total_cost:.2f}, makespan {self.makespan:.2f}"]
        )


def _total(values: Iterable[float]) -> float:
    # Not `sum`, which rounds differently from Python 3.12 on.
    return reduce(operator.add, values, 0.0)
