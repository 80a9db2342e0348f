"""Compiled path finding: which edge leads towards a goal."""

from __future__ import annotations

import heapq
from typing import NamedTuple

import numpy as np

from deap_transfer.kernel import inline, jit


class Roads(NamedTuple):
    """The streets at node n are ``starts[n] : starts[n + 1]``, in order of preference."""

    starts: np.ndarray
    neighbour: np.ndarray
    edge: np.ndarray
    cost: np.ndarray
    leaves: np.ndarray  # whether one may drive from the node to this neighbour
    enters: np.ndarray  # and from the neighbour to the node
    tolerance: float  # relative, for comparing the lengths of paths


@jit
def all_first_steps(roads: Roads, dist: np.ndarray, symmetric: bool) -> np.ndarray:
    """``[goal, node]``: the edge to take when every road is open."""
    steps = np.zeros(dist.shape, np.uint16)
    nothing_closed = np.zeros(len(roads.edge), np.bool_)
    for goal in range(len(dist)):
        to_goal = dist[goal] if symmetric else dist[:, goal].copy()
        _first_steps(roads, nothing_closed, goal, to_goal, steps[goal])
    return steps


@jit
def plan_detour(roads: Roads, closed: np.ndarray, goal: int, steps: np.ndarray) -> None:
    """Fill `steps` with the edge to take from each node, avoiding the closed ones."""
    to_goal = np.full(len(steps), np.inf)
    to_goal[goal] = 0.0
    frontier = [(0.0, goal)]
    while frontier:
        length, node = heapq.heappop(frontier)
        if length > to_goal[node]:
            continue
        for way in range(roads.starts[node], roads.starts[node + 1]):
            neighbour, longer = roads.neighbour[way], length + roads.cost[way]
            if roads.enters[way] and not closed[roads.edge[way]] and longer < to_goal[neighbour]:
                to_goal[neighbour] = longer
                heapq.heappush(frontier, (longer, neighbour))
    _first_steps(roads, closed, goal, to_goal, steps)


@jit
def _first_steps(
    roads: Roads, closed: np.ndarray, goal: int, to_goal: np.ndarray, steps: np.ndarray
) -> None:
    # A step along a free road must leave fewer edges to go, or the vehicle could circle for ever.
    edges_left = np.full(len(steps), len(steps))
    queue = np.full(len(steps), goal)
    edges_left[goal], queued = 0, 1
    for turn in range(len(steps)):
        if turn == queued:
            break
        node = queue[turn]
        for way in range(roads.starts[node], roads.starts[node + 1]):
            before = roads.neighbour[way]
            unseen = roads.enters[way] and edges_left[before] == len(steps)
            if unseen and _is_shortest(roads, closed, way, to_goal[before], to_goal[node]):
                edges_left[before], queue[queued] = edges_left[node] + 1, before
                queued += 1
    for node in range(len(steps)):
        for way in range(roads.starts[node], roads.starts[node + 1]):
            after = roads.neighbour[way]
            nearer = to_goal[after] < to_goal[node] or edges_left[after] < edges_left[node]
            is_shortest = _is_shortest(roads, closed, way, to_goal[node], to_goal[after])
            if roads.leaves[way] and nearer and is_shortest:
                steps[node] = roads.edge[way]
                break


@inline
def _is_shortest(roads: Roads, closed: np.ndarray, way: int, before: float, after: float) -> bool:
    """Whether a step from `before` to `after` away from the goal wastes nothing."""
    waste = roads.cost[way] + after - before
    return not closed[roads.edge[way]] and after <= before and waste <= roads.tolerance * before
