"""NetworkX graphs, in and out."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

from deap_transfer.errors import InputError
from deap_transfer.ucarp.formats.streets import smallest_fleet
from deap_transfer.ucarp.model.instance import UNCERTAINTY, Edge, Instance, require_size

if TYPE_CHECKING:
    import networkx as nx


def from_networkx(
    graph: nx.Graph,
    *,
    depot: Hashable | None = None,
    capacity: float | None = None,
    vehicles: int | None = None,
    cost: str = "cost",
    demand: str = "demand",
) -> Instance:
    """Make an instance from an undirected graph or multigraph.

    An edge is a task if it has a demand above 0 or is marked ``required``. It may have a
    ``serving_cost``. Nodes may have coordinates, as ``pos`` or as ``x`` and ``y``.

    Parameters
    ----------
    depot, capacity, vehicles
        By default, the graph's attributes of these names. Without `vehicles`, the fleet is the
        smallest that could carry the expected demand.
    cost, demand
        The names of these edge attributes.
    """
    if graph.is_directed():
        raise InputError("streets are two-way here; pass graph.to_undirected()")
    require_size(edges=graph.number_of_edges())
    depot = graph.graph.get("depot") if depot is None else depot
    capacity = graph.graph.get("capacity") if capacity is None else capacity
    vehicles = graph.graph.get("vehicles") if vehicles is None else vehicles
    if depot is None or capacity is None:
        raise InputError("give depot= and capacity=, or set them in graph.graph")

    listed = list(graph.edges(data=True))
    if all("listed" in data for _, _, data in listed):
        listed.sort(key=lambda edge: edge[2]["listed"])
    edges = [_edge(tail, head, data, cost, demand) for tail, head, data in listed]
    places = {
        node: data["pos"][:2] if "pos" in data else (data["x"], data["y"])
        for node, data in graph.nodes(data=True)
        if "pos" in data or ("x" in data and "y" in data)
    }
    instance = Instance.from_edges(
        edges,
        depot=depot,
        capacity=capacity,
        vehicles=smallest_fleet(edges, capacity) if vehicles is None else vehicles,
        name=graph.name or "graph",
        coordinates=places,
    )
    return instance.with_uncertainty(**{name: graph.graph.get(name) for name in UNCERTAINTY})


def to_networkx(instance: Instance) -> nx.MultiGraph:
    """Return the streets as a multigraph, from which `from_networkx` makes the same instance.

    Ties and samples depend on how the edges were listed, which a graph forgets. So each edge also
    has its place in the list as ``listed``, and its ``tail``.
    """
    import networkx as nx

    graph = nx.MultiGraph(
        depot=instance.nodes[instance.depot],
        **{name: getattr(instance, name) for name in ("name", "capacity", "vehicles")},
        **{name: getattr(instance, name) for name in UNCERTAINTY},
    )
    graph.add_nodes_from(instance.nodes)
    if instance.coordinates is not None:
        for node, (x, y) in zip(instance.nodes, instance.coordinates.tolist(), strict=True):
            graph.add_node(node, x=x, y=y)
    for edge, ends in enumerate(instance.ends):
        tail, head = (instance.nodes[node] for node in ends)
        amounts = {
            name: getattr(instance, name)[edge].item()
            for name in ("cost", "demand", "serving_cost", "required")
        }
        graph.add_edge(tail, head, **amounts, listed=edge, tail=tail)
    return graph


def _edge(tail: Hashable, head: Hashable, data: Mapping[str, Any], cost: str, demand: str) -> Edge:
    def amount(name: str) -> float | None:
        try:
            value = math.nan if data.get(name) is None else float(data[name])
        except (TypeError, ValueError):
            raise InputError(
                f"edge ({tail}, {head}): its {name}, {data[name]!r:.40}, is not a number"
            ) from None
        return None if math.isnan(value) else value  # pandas writes NaN for an empty cell

    driving, load = amount(cost), amount(demand) or 0.0
    if driving is None:
        raise InputError(f"edge ({tail}, {head}) has no {cost!r}; name its attribute with cost=")
    if data.get("tail") == head:
        tail, head = head, tail
    is_task = load != 0 or data.get("required")
    return Edge(tail, head, driving, load if is_task else None, amount("serving_cost"))
