"""An instance laid out for the compiled simulator."""

from __future__ import annotations

from weakref import WeakKeyDictionary

import numpy as np

from deap_transfer.kernel.lanes import WIDTH
from deap_transfer.ucarp.model.instance import Instance
from deap_transfer.ucarp.simulation import pool
from deap_transfer.ucarp.simulation.compiled import Layout
from deap_transfer.ucarp.simulation.network import Network, network_of

_layouts: WeakKeyDictionary[Instance, Layout] = WeakKeyDictionary()


def layout_of(instance: Instance) -> Layout:
    """The instance's arrays, made on first use."""
    if instance not in _layouts:
        _layouts[instance] = _lay_out(instance, network_of(instance))
    return _layouts[instance]


def _lay_out(instance: Instance, network: Network) -> Layout:
    # Unsigned indices spare Numba a test for negative ones at every look-up.
    tail, head, edge, by_rank, end_sums = (
        indices.astype(np.uint32)
        for indices in (
            network.tails,
            network.heads,
            network.task_edges.repeat(2),
            network.tie_order,
            instance.ends.sum(axis=1),
        )
    )
    start = _starting_registers(instance, network)
    return Layout(
        depot=np.uint32(instance.depot),  # type: ignore[arg-type]
        capacity=float(instance.capacity),
        arcs=pool.Arcs(tail, head, edge, by_rank, start, network.dist, network.nearby_tasks),
        roads=network.roads,
        first_steps=network.first_steps,
        end_sums=end_sums,
        serving_cost=np.array(instance.serving_cost, float),
        expected_cost=np.array(instance.cost, float),
    )


def _starting_registers(instance: Instance, network: Network) -> np.ndarray:
    tails, heads, edges = network.tails, network.heads, network.task_edges.repeat(2)
    padded = np.zeros((pool.REACH, -(-len(tails) // WIDTH) * WIDTH))
    padded[pool.RANK] = np.inf
    registers = padded[:, : len(tails)]
    registers[pool.RANK] = np.argsort(network.tie_order)
    registers[pool.CFD] = network.dist[instance.depot, tails]
    registers[pool.CTD] = network.dist[instance.depot, heads]
    registers[pool.DEM] = instance.demand[edges]
    registers[pool.SC] = instance.serving_cost[edges]
    registers[pool.DC] = instance.cost[edges]
    if instance.n_tasks > 1:
        first, second = network.nearby_tasks[heads, :2].astype(int).T
        nearest = np.where(first == np.arange(len(tails)) // 2, second, first)
        registers[pool.NEAREST] = nearest
        registers[pool.DEM1] = registers[pool.DEM, 2 * nearest]
        registers[pool.CTT1] = np.minimum(
            network.dist[heads, tails[2 * nearest]], network.dist[heads, heads[2 * nearest]]
        )
    return padded
