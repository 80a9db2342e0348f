"""Generated networks of many kinds, to learn on what holds for any network."""

from __future__ import annotations

import math
import random
from typing import NamedTuple

from deap_transfer.ucarp.model.generator import generate_town
from deap_transfer.ucarp.model.instance import Edge, Instance

_KINDS = ("dense", "town", "dense", "sparse")
_LEAST_STREETS_PER_JUNCTION = 1.7  # of a dense network; with fewer it is seldom connected


class _Streets(NamedTuple):
    ends: list[tuple[int, int]]
    costs: list[float]
    depot: int


def practice_network(number: int, seed: int = 0) -> Instance:
    """Generate one of an endless series: dense random graphs, towns, and towns with few tasks.

    Sizes, costs, demands, the number of loads and the fleet all vary.
    """
    rng, kind = random.Random(f"{seed} {number}"), _KINDS[number % len(_KINDS)]
    loads = rng.randint(3, 11) if kind == "dense" else rng.randint(2, 9)
    streets = _dense(rng) if kind == "dense" else _town(rng)
    share = rng.uniform(0.5, 1) if kind == "sparse" else 1
    most = rng.choice([1, 9, 9, 16])
    demands = [rng.randint(1, most) if rng.random() < share else None for _ in streets.ends]
    capacity = math.ceil(rng.uniform(1, 1.12) * sum(filter(None, demands)) / loads)
    return Instance.from_edges(
        [Edge(*a, b, c) for a, b, c in zip(streets.ends, streets.costs, demands, strict=True)],
        depot=streets.depot,
        capacity=max(capacity, 2 * most),
        vehicles=max(2, loads + rng.choice([-1, 0, 1])),
        name=f"{kind}-{number}",
    )


def _dense(rng: random.Random) -> _Streets:
    import networkx as nx

    junctions = rng.randint(8, 26)
    count = max(round(_LEAST_STREETS_PER_JUNCTION * junctions), rng.randint(20, 55))
    while not nx.is_connected(graph := nx.gnm_random_graph(junctions, count, rng)):
        pass
    longest = rng.choice([9, 9, 20, 50])
    return _Streets(list(graph.edges), [rng.randint(1, longest) for _ in graph.edges], depot=0)


def _town(rng: random.Random) -> _Streets:
    town = generate_town(rng.randint(22, 56), seed=rng.randrange(1, 10**6))
    longest, lengths = rng.choice([7, 12, 40]), town.cost.tolist()
    costs = [rng.randint(1, longest) for _ in lengths] if rng.random() < 0.7 else lengths
    depot = rng.choice([town.depot, rng.randrange(town.n_nodes)])
    return _Streets(list(map(tuple, town.ends.tolist())), costs, depot)
