"""Connectivity and shortest paths of an undirected edge list, by SciPy."""

from __future__ import annotations

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import connected_components, dijkstra


def components(n_nodes: int, ends: np.ndarray) -> np.ndarray:
    """Label each node with the part of the network that it lies in."""
    return connected_components(_matrix(n_nodes, ends, np.ones(len(ends))), directed=False)[1]


def distances(
    n_nodes: int, ends: np.ndarray, cost: np.ndarray, source: int | None = None
) -> np.ndarray:
    """Return the shortest-path distances from `source`, or from every node."""
    return dijkstra(_matrix(n_nodes, ends, cost), directed=False, indices=source)


def _matrix(n_nodes: int, ends: np.ndarray, cost: np.ndarray) -> csr_matrix:
    # A sparse matrix would add up parallel edges, so only the cheapest goes in.
    by_cost = np.argsort(cost)
    pairs, cheapest = np.unique(np.sort(ends[by_cost], axis=1), axis=0, return_index=True)
    return csr_matrix((cost[by_cost][cheapest], tuple(pairs.T)), shape=(n_nodes, n_nodes))


def must_stay_open(n_nodes: int, ends: np.ndarray, closing: np.ndarray) -> list[int]:
    """The roads that stay open if each closes in file order, unless that splits the network.

    Reopening them in reverse order, whenever that joins two parts, finds the same roads.
    """
    part = components(n_nodes, ends[~closing])
    kept = []
    for edge in np.flatnonzero(closing)[::-1]:
        one, other = part[ends[edge]]
        if one != other:
            part[part == one] = other
            kept.append(int(edge))
    return kept
