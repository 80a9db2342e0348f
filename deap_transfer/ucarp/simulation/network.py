"""The tables that the simulators look things up in, made once for each instance."""

from __future__ import annotations

from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from deap_transfer.ucarp.model.graph import distances
from deap_transfer.ucarp.model.instance import Instance
from deap_transfer.ucarp.simulation.paths import Roads, all_first_steps

_TOLERANCE = 1e-9
_SIGNIFICANT_DIGITS = 12


class Network:
    """Arcs, distances and shortest paths.

    Task t has the arcs 2t, as listed, and 2t + 1, reversed. So arcs are numbered in listed order.
    """

    def __init__(self, instance: Instance) -> None:
        self.task_edges = np.flatnonzero(instance.required)
        self.tails = instance.ends[self.task_edges].ravel()
        self.heads = instance.ends[self.task_edges, ::-1].ravel()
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
        nearby = np.empty((len(self.dist), len(self.task_edges)), np.uint16)
        for node, row in enumerate(self.dist):
            to_task = np.minimum(row[self.tails[::2]], row[self.heads[::2]])
            nearby[node] = np.argsort(to_task, kind="stable")
        return nearby


def _round_off(lengths: np.ndarray) -> None:
    """Drop the last digits, so that 0.1 + 0.2 ties with 0.3."""
    usual = (lengths > 1e-200) & np.isfinite(lengths)
    scale = 10.0 ** (_SIGNIFICANT_DIGITS - 1 - np.floor(np.log10(lengths[usual])))
    lengths[usual] = np.round(lengths[usual] * scale) / scale


_networks: WeakKeyDictionary[Instance, Network] = WeakKeyDictionary()


def network_of(instance: Instance) -> Network:
    """The instance's tables. They live as long as it does, and are not pickled with it."""
    if instance not in _networks:
        _networks[instance] = Network(instance)
    return _networks[instance]
