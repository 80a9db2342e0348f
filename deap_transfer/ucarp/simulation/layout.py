"""An instance laid out for the compiled simulator."""

from __future__ import annotations

from typing import Any

import numpy as np

from deap_transfer.kernel.lanes import WIDTH
from deap_transfer.ucarp.model.instance import Instance
from deap_transfer.ucarp.simulation import pool
from deap_transfer.ucarp.simulation.compiled import Layout
from deap_transfer.ucarp.simulation.network import Network, network_of, per_instance
from deap_transfer.ucarp.simulation.pool import AT


@per_instance
def layout_of(instance: Instance) -> Layout:
    """Return the instance as the arrays that the compiled simulator takes."""
    network = network_of(instance)
    indices = network.tails, network.heads, network.edges, network.tie_order, instance.ends.sum(1)
    # Unsigned indices spare Numba a test for negative ones at every look-up.
    tail, head, edge, by_rank, end_sums = (array.astype(np.uint32) for array in indices)
    start = _starting_registers(instance, network)
    return Layout(
        depot=np.uint32(instance.depot),  # type: ignore[arg-type]
        capacity=float(instance.capacity),
        unloading_cost=float(instance.unloading_cost),
        arcs=pool.Arcs(tail, head, edge, by_rank, start, network.dist, network.nearby_tasks),
        to_depot=network.dist_to[instance.depot].copy(),
        roads=network.roads,
        first_steps=network.first_steps,
        end_sums=end_sums,
        serving_cost=np.array(instance.serving_cost, float),
        expected_cost=np.array(instance.cost, float),
    )


def _starting_registers(instance: Instance, network: Network) -> np.ndarray:
    """Compute the terminals that are known at the start of a day, for every arc."""
    tails, heads, edges = network.tails, network.heads, network.edges
    padded = np.zeros((pool.REACH, -(-len(tails) // WIDTH) * WIDTH))
    padded[pool.RANK] = np.inf
    registers = padded[:, : len(tails)]
    registers[: pool.RANK] = np.nan  # not computed
    registers[AT.CTT1] = registers[AT.DEM1] = 0.0
    registers[pool.RANK] = np.argsort(network.tie_order)
    registers[AT.CFD] = network.dist[instance.depot, tails]
    registers[AT.CTD] = network.dist_to[instance.depot, heads]
    registers[AT.DEM] = instance.demand[edges]
    registers[AT.SC] = instance.serving_cost[edges]
    registers[AT.DC] = instance.cost[edges]
    if instance.n_tasks > 1:
        first, second = network.nearby_tasks[heads, :2].astype(int).T
        nearest: Any = np.where(first == np.arange(len(tails)) // 2, second, first)
        registers[pool.NEAREST] = nearest
        registers[AT.DEM1] = registers[AT.DEM, 2 * nearest]
        registers[AT.CTT1] = np.minimum(
            network.dist[heads, tails[2 * nearest]], network.dist[heads, tails[2 * nearest + 1]]
        )
    return padded
