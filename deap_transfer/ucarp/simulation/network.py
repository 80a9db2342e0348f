"""The tables that the simulators look things up in, made once for each instance."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from deap_transfer.ucarp.model.graph import arcs
from deap_transfer.ucarp.model.instance import Instance, graph_of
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

    Task t has the arcs 2t, as listed, and 2t + 1, reversed. A one-way task has its only direction
    twice, so that the compiled simulator needs no case for it. ``dist[a, b]`` is from a to b.
    """

    def __init__(self, instance: Instance) -> None:
        self.edges = np.flatnonzero(instance.required).repeat(2)
        directions = arcs(instance.ends, instance.one_way)[instance.required]
        self.tails, self.heads = directions.reshape(-1, 2).T.copy()
        self.tie_order = np.lexsort((self.heads, self.tails))

        whole_costs = bool(np.all(instance.cost == np.round(instance.cost)))
        self.tolerance = 0.0 if whole_costs else _TOLERANCE
        self.dist = graph_of(instance).distances()
        if not whole_costs:
            for row in self.dist:
                _round_off(row)
        # ``[goal, node]``. Where every street is two-way, a row is quicker to read than a column.
        self.dist_to = self.dist.T if instance.one_way.any() else self.dist

        origin, neighbour = np.concatenate([instance.ends, instance.ends[:, ::-1]]).T
        edge = np.tile(np.arange(instance.n_edges), 2)
        order = np.lexsort((edge, instance.cost[edge], neighbour, origin))
        starts = np.searchsorted(origin[order], np.arange(instance.n_nodes + 1))
        forward, two_way = order < instance.n_edges, ~instance.one_way[edge[order]]
        self.roads = Roads(
            starts=starts,
            neighbour=neighbour[order],
            edge=edge[order],
            cost=instance.cost[edge[order]],
            leaves=forward | two_way,
            enters=~forward | two_way,
            tolerance=self.tolerance,
        )

    @cached_property
    def first_steps(self) -> np.ndarray:
        """``[goal, node]``: the edge to take."""
        return all_first_steps(self.roads, self.dist, self.dist_to is self.dist)

    @cached_property
    def nearby_tasks(self) -> np.ndarray:
        """``[node, k]``: the task that is k-th nearest to the node. Ties are in listed order."""
        nearby = np.empty((len(self.dist), len(self.edges) // 2), np.uint16)
        for node, row in enumerate(self.dist):
            to_task = np.minimum(row[self.tails[::2]], row[self.tails[1::2]])
            nearby[node] = np.argsort(to_task, kind="stable")
        return nearby


def _round_off(lengths: np.ndarray) -> None:
    """Drop the last digits, so that 0.1 + 0.2 ties with 0.3."""
    usual = (lengths > 1e-200) & np.isfinite(lengths)
    scale = 10.0 ** (_SIGNIFICANT_DIGITS - 1 - np.floor(np.log10(lengths[usual])))
    lengths[usual] = np.round(lengths[usual] * scale) / scale


network_of = per_instance(Network)
