"""Routes on the road network."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

if TYPE_CHECKING:
    from deap_transfer.ucarp import Instance, Routes

_COLOURS = [plt.get_cmap("tab10")(index) for index in (0, 1, 2, 3, 4, 9, 5, 6, 8)]
_MAX_LABELLED_NODES = 60
_MAX_RELAXED_NODES = 400
_LANDMARKS = 30


def plot_routes(instance: Instance, routes: Routes | None = None, ax: Axes | None = None) -> Axes:
    """Draw the network, with each vehicle's route in its own colour.

    Serving is a thick line with an arrow, and deadheading a thin dashed one beside the road. A
    network without coordinates is laid out so that distances resemble costs.
    """
    if ax is None:
        _, ax = plt.subplots(figsize=(8.5, 6.5), layout="constrained")
    places = _layout(instance) if instance.coordinates is None else instance.coordinates
    lengths = np.linalg.norm(np.diff(places[instance.ends], axis=1), axis=2)
    block = float(np.median(lengths[lengths > 0])) if lengths.any() else 1.0
    roads = _roads(instance, places, block)
    weight = float(np.clip(12 / np.sqrt(instance.n_edges), 0.25, 1.0))
    colours = ["0.88"] if routes else np.where(instance.required, "0.4", "0.85").tolist()
    ax.add_collection(LineCollection(list(roads), colors=colours, linewidths=4 * weight))
    if routes:
        _draw_routes(ax, instance, routes, roads, block, weight)

    if instance.n_nodes <= _MAX_LABELLED_NODES:
        for node, (x, y) in enumerate(places):
            ink, paper = ("white", "black") if node == instance.depot else ("black", "white")
            box = {"boxstyle": "round,pad=0.3", "facecolor": paper, "edgecolor": "0.4", "lw": 0.7}
            text = ax.text(x, y, str(instance.nodes[node]), size=8, c=ink, bbox=box, zorder=5)
            text.set(ha="center", va="center", parse_math=False)
    else:
        ax.plot(*places[instance.depot], marker="s", ms=8, c="black", zorder=5)
    cost = f": one day, total cost {routes.total_cost:,.1f}" if routes else ""
    ax.set_title(f"{instance.name}{cost}", parse_math=False)
    ax.autoscale_view()
    ax.set_aspect("equal", adjustable="datalim")
    ax.set_axis_off()
    return ax


def _draw_routes(
    ax: Axes, instance: Instance, routes: Routes, roads: np.ndarray, block: float, weight: float
) -> None:
    passes: Counter[int] = Counter()
    served: set[int] = set()
    legend = []
    for vehicle, route in enumerate(routes):
        colour = _COLOURS[vehicle % len(_COLOURS)]
        serving: list[np.ndarray] = []
        deadheading: list[np.ndarray] = []
        for start, edge, share in zip(route.nodes, route.edges, route.served, strict=False):
            line = roads[edge]
            if share > 0 and edge not in served:
                served.add(edge)
            else:
                passes[edge] += 1
                line = _lane(line, passes[edge], block)
            is_forward = instance.nodes[instance.ends[edge, 0]] == start
            (serving if share > 0 else deadheading).append(line if is_forward else line[::-1])
        ax.add_collection(LineCollection(deadheading, colors=[colour], lw=1.1 * weight, ls="--"))
        ax.add_collection(LineCollection(serving, colors=[colour], lw=3 * weight, zorder=3))
        if weight > 0.5:
            arrow = {"arrowstyle": "-|>", "color": colour, "mutation_scale": 18 * weight}
            for line in serving:
                middle = len(line) // 2
                ax.annotate("", line[middle + 1], line[middle], arrowprops=arrow, zorder=4)
        label = f"vehicle {vehicle + 1}: {route.cost:,.1f}"
        legend.append(Line2D([], [], color=colour, lw=3, label=label))
    key = [
        Line2D([], [], color="0.3", lw=3, label="serving"),
        Line2D([], [], color="0.3", lw=1.1, ls="--", label="deadheading"),
        Line2D([], [], color="black", marker="s", ms=8, ls="", label="depot"),
    ]
    vehicles = legend if len(legend) <= len(_COLOURS) else []
    ax.legend(handles=vehicles + key, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)


def _roads(instance: Instance, places: np.ndarray, block: float) -> np.ndarray:
    """Each edge as ``[point, 2]``. Parallel edges bend apart, and a self-loop is a circle."""
    along = np.linspace(0, 1, 17)[:, None]
    roads = []
    earlier: Counter[frozenset] = Counter()
    for tail, head in instance.ends:
        rank = earlier[frozenset((tail, head))]
        earlier[frozenset((tail, head))] += 1
        if tail == head:
            turn = 2 * np.pi * along
            circle = np.hstack([np.sin(turn), 1 - np.cos(turn)])
            roads.append(places[tail] + circle * block * 0.12 * (rank + 1))
        else:
            span = places[head] - places[tail]
            bend = _side(rank) * np.sign(head - tail) * along * (1 - along) * 0.7
            roads.append(places[tail] + along * span + bend * [-span[1], span[0]])
    return np.array(roads)


def _lane(road: np.ndarray, number: int, block: float) -> np.ndarray:
    """The road's line, moved sideways for its `number`-th further pass."""
    span = road[len(road) // 2] - road[0]
    normal = np.array([-span[1], span[0]]) / (np.linalg.norm(span) or 1)
    # Many passes crowd together rather than spill into the next street.
    return road + normal * block * 0.2 * np.tanh(_side(number) / 5)


def _side(number: int) -> int:
    """0, 1, -1, 2, -2, ..."""
    return (number + 1) // 2 * (1 if number % 2 else -1)


def _layout(instance: Instance) -> np.ndarray:
    """Scale the distances from a few landmarks to two dimensions, and relax a small network."""
    graph = nx.MultiGraph()
    graph.add_nodes_from(range(instance.n_nodes))
    # Very short roads would hide under their nodes.
    lengths = instance.cost + (0.5 * instance.cost.mean() or 1.0)
    graph.add_weighted_edges_from(zip(*instance.ends.T.tolist(), lengths.tolist(), strict=True))
    for part in list(nx.connected_components(graph)):
        if instance.depot not in part:
            graph.add_edge(instance.depot, min(part), weight=2 * lengths.max())
    if instance.n_nodes < 3:
        return np.array([[node, 0.0] for node in graph])

    landmarks, reach = [instance.depot], []
    for _ in range(min(_LANDMARKS, instance.n_nodes)):
        found = nx.single_source_dijkstra_path_length(graph, landmarks[-1])
        reach.append([found[node] for node in graph])
        landmarks.append(int(np.min(reach, axis=0).argmax()))
    squares = np.square(reach).T
    centred = squares - squares.mean(axis=0) - squares.mean(axis=1, keepdims=True) + squares.mean()
    vectors, values, _ = np.linalg.svd(centred, full_matrices=False)
    places = vectors[:, :2] * np.sqrt(values[:2])
    if instance.n_nodes > _MAX_RELAXED_NODES:
        return places
    nudge = np.random.default_rng(0).normal(0, 0.01 * places.std(), places.shape)
    relaxed = nx.kamada_kawai_layout(graph, pos=dict(enumerate(places + nudge)))
    return np.array([relaxed[node] for node in graph])
