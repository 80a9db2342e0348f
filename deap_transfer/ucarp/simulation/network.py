"""The tables that the simulators look things up in, made once for each instance."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from deap_transfer.ucarp.model.graph import distances
from deap_transfer.ucarp.model.instance import Instance
from deap_transfer.ucarp.simulation.paths import Roads, all_first_steps

T = TypeVar("T")
_TOLERANCE = 1e-9
_SIGNIFICANT_DIGITS = 12


def per_instance(make: Callable[[Instance], T]) -> Callable[[Instance], T]:
    """Cache `make`. A result lives as long as its instance does, and is not pickled with it."""
    made: WeakKeyDictionary[Instance, T] = WeakKeyDictionary()
    return lambda key: made[key] if key in made else made.setdefault(key, make(key))


class Network:
    """Arcs, distances and shortest paths.

    Task t has the arcs 2t, as listed, and 2t + 1, reversed. So arcs are numbered in listed order.
    """

    def __init__(self, instance: Instance) -> None:
        self.edges = np.flatnonzero(instance.required).repeat(2)
        self.tails = instance.ends[instance.required].ravel()
        self.heads = instance.ends[instance.required, ::-1].ravel()
        self.tie_order = np.lexsort((self.heads, self.tails))

        whole_costs = bool(np.all(instance.cost == np.round(instance.cost)))
        self.tolerance = 0.0 if whole_costs else _TOLERANCE
        self.dist = distances(instance.n_nodes, instance.ends, instance.cost)
        if not whole_costs:
            for row in self.dist:
                _round_off(row)

        origin, neighbour = np.concatenate([instance.ends, instance.ends[:, ::-1]]).T
        edge = np.tile(np.arange(instance.n_edges), 2)
        order = np.lexsort((edge, instance.cost[edge], neighbour, origin))
        starts = np.searchsorted(origin[order], np.arange(instance.n_nodes + 1))
        self.roads = Roads(
            starts, neighbour[order], edge[order], instance.cost[edge[order]], self.tolerance
        )

    @cached_property
    def first_steps(self) -> np.ndarray:
        """``[goal, node]``: the edge to take."""
        return all_first_steps(self.roads, self.dist)

    @cached_property
    def nearby_tasks(self) -> np.ndarray:
        """``[node, k]``: the task that is k-th nearest to the node. Ties are in listed order."""
        nearby = np.empty((len(self.dist), len(self.edges) // 2), np.uint16)
        for node, row in enumerate(self.dist):
            to_task = np.minimum(row[self.tails[::2]], row[self.heads[::2]])
            nearby[node] = np.argsort(to_task, kind="stable")
        return nearby


def _round_off(lengths: np.ndarray) -> None:
    """Drop the last digits, so that 0.1 + 0.2 ties with 0.3."""
    usual = (lengths > 1e-200) & np.isfinite(lengths)
    scale = 10.0 ** (_SIGNIFICANT_DIGITS - 1 - np.floor(np.log10(lengths[usual])))
    lengths[usual] = np.round(lengths[usual] * scale) / scale


network_of = per_instance(Network)
