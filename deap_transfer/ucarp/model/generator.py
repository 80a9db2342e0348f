"""Generated road networks, so that everything runs without a download."""

from __future__ import annotations

import math
import random
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from deap_transfer.errors import require_count, require_share
from deap_transfer.ucarp.model.graph import Detours
from deap_transfer.ucarp.model.instance import MAX_VEHICLES, Edge, Instance

if TYPE_CHECKING:
    import networkx as nx

# The built-in names, with their junctions, vehicles and seed.
BUILT_IN = {"town": (24, 5, 0), "city": (120, 10, 0)}

MAX_JUNCTIONS = 10_000
_BLOCK = 20  # The usual length of a street.
_STREETS_PER_JUNCTION = 1.45
_SHARE_OF_TASKS = 0.85
_SPARE_CAPACITY = 1.1


def generate_town(
    junctions: int = 24, vehicles: int = 5, *, seed: int = 0, one_way: float = 0.0
) -> Instance:
    """Generate a connected road network, with coordinates.

    It is a round, warped grid from which some streets are missing, with the depot on the
    outskirts. A street costs its length. Most are tasks, with more demand near the centre. The
    capacity leaves the fleet a tenth to spare, so with fewer vehicles some must go out twice.

    `one_way` is the share of the streets to make one-way. Fewer are if a junction would be cut off.
    """
    require_count("junctions", junctions, least=4, most=MAX_JUNCTIONS)
    require_count("vehicles", vehicles, most=MAX_VEHICLES)
    require_count("the seed", seed, least=0)
    require_share("one_way", one_way)
    rng = random.Random(int(seed))
    graph = _street_plan(junctions, rng)
    number = {junction: index for index, junction in enumerate(sorted(graph), start=1)}
    places = {number[junction]: _warp(junction, rng) for junction in sorted(graph)}
    streets = sorted(sorted((number[one], number[other])) for one, other in graph.edges)
    radius = max(math.hypot(*place) for place in places.values())
    tasks = set(rng.sample(range(len(streets)), round(_SHARE_OF_TASKS * len(streets))))

    edges = []
    for index, (tail, head) in enumerate(streets):
        length = max(1, round(math.dist(places[tail], places[head])))
        density = 1.5 - math.hypot(*places[tail]) / radius
        demand = max(1, round(length * density * rng.uniform(0.3, 1.0)))
        edges.append(Edge(tail, head, length, demand if index in tasks else None))
    if one_way:
        _make_one_way(edges, round(one_way * len(edges)), rng)
    demands = [edge.demand or 0 for edge in edges]
    return Instance.from_edges(
        edges,
        depot=1,
        capacity=max(math.ceil(_SPARE_CAPACITY * sum(demands) / vehicles), *demands),
        vehicles=vehicles,
        name=f"town-{junctions}-{seed}",
        coordinates=dict(places.items()),
    )


def built_in(name: str) -> Instance:
    """Return the network that has this name in `BUILT_IN`."""
    junctions, vehicles, seed = BUILT_IN[name]
    return replace(generate_town(junctions, vehicles, seed=seed), name=name)


def _street_plan(junctions: int, rng: random.Random) -> nx.Graph:
    """A disc cut from a grid: a random spanning tree of it, and some of its other streets."""
    import networkx as nx

    reach = math.isqrt(junctions) + 1
    grid = nx.grid_2d_graph(range(-reach, reach), range(-reach, reach))
    central = sorted(grid, key=lambda node: ((node[0] + 0.3) ** 2 + (node[1] + 0.4) ** 2, node))
    streets = sorted(sorted(street) for street in grid.subgraph(central[:junctions]).edges)
    rng.shuffle(streets)
    ranked = nx.Graph((*street, {"weight": rank}) for rank, street in enumerate(streets))
    plan = nx.minimum_spanning_tree(ranked)
    others = [street for street in streets if not plan.has_edge(*street)]
    plan.add_edges_from(others[: round(_STREETS_PER_JUNCTION * junctions) - (junctions - 1)])
    return plan


def _make_one_way(edges: list[Edge], count: int, rng: random.Random) -> None:
    roads = Detours(np.array([edge[:2] for edge in edges]), np.zeros(len(edges), bool))
    for index in rng.sample(range(len(edges)), len(edges)):
        ends = rng.sample(edges[index][:2], 2)
        for tail, head in (ends, ends[::-1]):
            if count and roads.remove(index, {(head, tail)}):  # type: ignore[arg-type]
                edges[index] = edges[index]._replace(tail=tail, head=head, one_way=True)
                count -= 1
                break


def _warp(junction: tuple[int, int], rng: random.Random) -> tuple[float, float]:
    column, row = junction
    x, y = column + 0.3 * math.sin(0.8 * row), row + 0.3 * math.sin(0.6 * column)
    return (
        round(_BLOCK * (x + rng.uniform(-0.28, 0.28)), 1),
        round(_BLOCK * (y + rng.uniform(-0.28, 0.28)), 1),
    )
