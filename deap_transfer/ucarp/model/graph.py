"""Connectivity and shortest paths of a road network with one-way streets."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import breadth_first_order, connected_components, dijkstra


class Graph(NamedTuple):
    """Edges by node positions. A one-way edge leads from its first end to its second."""

    n_nodes: int
    ends: np.ndarray
    one_way: np.ndarray
    cost: np.ndarray

    def without(self, closed: np.ndarray) -> Graph:
        """Return the graph of the edges that the mask leaves open."""
        return Graph(self.n_nodes, self.ends[~closed], self.one_way[~closed], self.cost[~closed])

    def distances(self) -> np.ndarray:
        """``[start, end]``: the length of a shortest path."""
        return dijkstra(self._matrix())

    def distances_to(self, goal: int) -> np.ndarray:
        """The length of a shortest path from each node."""
        return dijkstra(self._matrix().T, indices=goal)

    def access(self, depot: int) -> tuple[np.ndarray, np.ndarray]:
        """Mark the nodes that can be reached from the depot, and those that can reach it."""
        matrix, marks = self._matrix(), np.zeros((2, self.n_nodes), bool)
        for row, roads in zip(marks, (matrix, matrix.T), strict=True):
            row[breadth_first_order(roads, depot, return_predecessors=False)] = True
        return marks[0], marks[1]

    def _matrix(self) -> csr_matrix:
        ends = np.concatenate([self.ends, self.ends[~self.one_way, ::-1]])
        cost = np.concatenate([self.cost, self.cost[~self.one_way]])
        # A sparse matrix would add up parallel edges, so only the cheapest goes in.
        by_cost = np.argsort(cost)
        cheapest = by_cost[np.unique(ends[by_cost] @ [self.n_nodes, 1], return_index=True)[1]]
        return csr_matrix((cost[cheapest], tuple(ends[cheapest].T)), shape=(self.n_nodes,) * 2)


def cut_off(
    graph: Graph, tasks: np.ndarray, reached: np.ndarray, returns: np.ndarray
) -> tuple[int, str] | None:
    """Find a task that no vehicle could serve, and say why. `Graph.access` makes the marks."""
    ends = arcs(graph.ends, graph.one_way)
    for fault, sound in (
        ("cannot be reached from the depot", reached[ends[..., 0]].all(axis=1)),
        ("cannot be left for the depot", returns[ends].all(axis=(1, 2))),
    ):
        if len(faulty := np.flatnonzero(tasks & ~sound)):
            others = f", like {len(faulty) - 1:,} more" if len(faulty) > 1 else ""
            return int(faulty[0]), fault + others
    return None


def arcs(ends: np.ndarray, one_way: np.ndarray) -> np.ndarray:
    """``[edge, direction, tail or head]``. A one-way edge has its only direction twice."""
    return np.stack([ends, np.where(one_way[:, None], ends, ends[:, ::-1])], axis=1)


def closures(graph: Graph, wanted: np.ndarray) -> np.ndarray:
    """``[day, edge]``: close the `wanted` roads in order, except any that has no way round."""
    closed = wanted.copy()
    days = np.flatnonzero(wanted.any(axis=1))
    if len(days) and graph.one_way.any():
        roads = Detours(graph.ends, graph.one_way)
        for day in days:
            edges = np.flatnonzero(wanted[day]).tolist()
            closed[day, edges] = [roads.remove(edge, roads.directions[edge]) for edge in edges]
            roads.restore(edges)
        return closed
    for day in days:
        # Reopening in reverse order whatever joins two parts gives the same roads, much faster.
        part = connected_components(graph.without(wanted[day])._matrix(), directed=False)[1]
        for edge in np.flatnonzero(wanted[day])[::-1]:
            one, other = part[graph.ends[edge]]
            if one != other:
                part[part == one] = other
                closed[day, edge] = False
    return closed


class Detours:
    """Takes directions of streets away, as long as every node still reaches what it did.

    ``directions[edge]`` are the ``(tail, head)`` pairs in which an edge may be driven at first.
    """

    def __init__(self, ends: np.ndarray, one_way: np.ndarray) -> None:
        import networkx as nx

        self._has_path = nx.has_path
        self._graph = nx.MultiDiGraph()
        self.directions = [set(map(tuple, both)) for both in arcs(ends, one_way).tolist()]
        self.restore(list(range(len(ends))))

    def restore(self, edges: list[int]) -> None:
        """Give these edges all their directions back."""
        self._graph.add_edges_from((*arc, e, {}) for e in edges for arc in self.directions[e])

    def remove(self, edge: int, directions: set[tuple[int, ...]]) -> bool:
        """Remove these directions of an edge if each has a way round. Say whether they had."""
        self._graph.remove_edges_from((*arc, edge) for arc in directions)
        has_way_round = all(self._has_path(self._graph, *arc) for arc in directions)
        if not has_way_round:
            self.restore([edge])
        return has_way_round
