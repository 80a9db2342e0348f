"""Random instances and trees."""

from dataclasses import replace

from deap import gp

from deap_transfer import ucarp
from deap_transfer.ucarp.policies.primitives import TERMINALS

ALL_TERMINALS = ucarp.primitive_set(list(TERMINALS))


def random_instance(rng):
    """Small and awkward: one-way and parallel edges, loops, free roads, empty and huge tasks."""
    n_nodes, one_way = rng.randint(2, 9), rng.choice([0, 0.4, 1])
    ring = rng.sample(range(n_nodes), n_nodes)
    pairs = [(node, rng.randrange(node)) for node in range(1, n_nodes)]
    if one_way:
        pairs = list(zip(ring, ring[1:] + ring[:1], strict=True))
    pairs += [(rng.randrange(n_nodes), rng.randrange(n_nodes)) for _ in range(rng.randint(0, 14))]
    rng.shuffle(pairs)
    cost = rng.choice(
        [lambda: rng.randint(0, 3), lambda: rng.randint(1, 9) / 10, lambda: rng.uniform(0.1, 9)]
    )
    edges = [
        ucarp.Edge(
            *pair,
            cost(),
            rng.choice([0, 1, 2, 3, 4, 13]) if index == 0 or rng.random() < 0.7 else None,
            rng.choice([None, cost()]),
            one_way=rng.random() < one_way,
        )
        for index, pair in enumerate(pairs)
    ]
    if one_way:  # a road that cannot be left, and one that cannot be reached
        edges += [ucarp.Edge(*ends, cost(), one_way=True) for ends in ((0, 98), (99, 0))]
    instance = ucarp.Instance.from_edges(
        edges, depot=rng.randrange(n_nodes), capacity=rng.randint(4, 12), vehicles=rng.randint(1, 4)
    )
    return replace(
        instance,
        demand_sd=rng.choice([0, 0.2, 0.8]),
        cost_sd=rng.choice([0, 0.2, 0.8]),
        closure_probability=rng.choice([0, 0, 0.3]),
        unloading_cost=rng.choice([0, 0, 1.5]),
    )


def random_trees(count):
    return [gp.PrimitiveTree(gp.genHalfAndHalf(ALL_TERMINALS, 0, 4)) for _ in range(count)]
