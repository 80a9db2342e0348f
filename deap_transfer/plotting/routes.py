"""Routes on the road network."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from deap_transfer.errors import InputError
from deap_transfer.plotting.axes import axes, shown

if TYPE_CHECKING:
    from deap_transfer.ucarp import Instance, Route, Routes

_LONGITUDE_LATITUDE = 4326  # its EPSG code
_MAX_LABELLED_NODES = 60
_MAX_RELAXED_NODES = 400
_MAX_ARROWS = 400
_LANDMARKS = 30
_LABELS_ACROSS = 32
# Dark colours first, and no grey, which is the roads'.
_COLOURS: list[Any] = [
    *(plt.get_cmap("tab10")(index) for index in (0, 1, 2, 3, 4, 9, 5, 6, 8)),
    *("navy", "gold", "lime", "magenta", "darkred", "teal", "salmon", "indigo"),
    *("darkolivegreen", "cornflowerblue", "tan"),
]
_FEW_VEHICLES = 9


def plot_routes(
    instance: Instance,
    routes: Routes | None = None,
    ax: Axes | None = None,
    *,
    vehicles: Collection[int] | None = None,
) -> Axes:
    """Draw the network, with each vehicle's route in its own colour.

    Serving is a thick line, and deadheading a thin dashed one beside the road. Arrows show the
    direction of driving or, without routes, that of one-way streets. Longitude and latitude keep
    their true proportions. A network without coordinates is laid out so that distances resemble
    costs. `vehicles` are the numbers, from 1, of the only routes to draw.
    """
    numbers = range(1, len(routes or ()) + 1)
    if vehicles is not None and (unknown := set(vehicles) - set(numbers)):
        raise InputError(f"there is no route of vehicle {unknown.pop()!r}")
    ax = axes(ax, 8.5, 6.5) if instance.n_nodes <= _MAX_LABELLED_NODES else axes(ax, 11, 9)
    _draw(ax, instance, routes, [n for n in numbers if vehicles is None or n in vehicles])
    return ax


def _draw(ax: Axes, instance: Instance, routes: Routes | None, vehicles: list[int]) -> _Map:
    places = _layout(instance) if instance.coordinates is None else instance.coordinates
    drawing = _Map(ax, instance, places)
    colours = ["0.88"] if routes else np.where(instance.required, "0.4", "0.85").tolist()
    ax.add_collection(LineCollection(drawing.roads, colors=colours, linewidths=4 * drawing.weight))
    if routes:
        drawing.routes({n: routes[n - 1] for n in vehicles})
    else:
        one_way = [drawing.roads[edge] for edge in np.flatnonzero(instance.one_way)]
        drawing.arrows(one_way, "0.2", 1.0, _MAX_ARROWS)

    if instance.n_nodes <= _MAX_LABELLED_NODES:
        for node, place in enumerate(places):
            ink, paper = ("white", "black") if node == instance.depot else ("black", "white")
            drawing.tag(place, str(instance.nodes[node]), ink, paper, "0.4")
    else:
        ax.plot(*places[instance.depot], marker="s", ms=8, c="black", zorder=5)
    title = instance.name
    if routes:
        title += f": one day, total cost {routes.total_cost:,.1f}, makespan {routes.makespan:,.1f}"
    ax.set_title(shown(title), parse_math=False)
    ax.autoscale_view()
    ax.set_aspect(drawing.stretch[1], adjustable="datalim")
    ax.set_axis_off()
    return drawing


def plot_round(
    instance: Instance, routes: Routes, vehicle: int, marks: Mapping[int, str], ax: Axes
) -> None:
    """Draw one vehicle's route close up, with labels on the edges in `marks` that have room."""
    drawing = _draw(ax, instance, routes, [vehicle])
    points = np.vstack([drawing.roads[edge] for edge in routes[vehicle - 1].edges])
    apart = np.ptp(points * drawing.stretch, axis=0).max() / _LABELS_ACROSS
    taken: list[np.ndarray] = []
    for edge, text in marks.items():
        place = _middle(drawing.roads[edge], 0.25)[0]
        if all(np.abs((place - other) * drawing.stretch).max() > apart for other in taken):
            drawing.tag(place, text, "black", "#fff3c4", "0.3")
            taken.append(place)
    low, high, margin = points.min(axis=0), points.max(axis=0), drawing.block / drawing.stretch
    ax.set(title="", xlim=(low[0] - margin[0], high[0] + margin[0]))
    ax.set(ylim=(low[1] - margin[1], high[1] + margin[1]), adjustable="box")


class _Map:
    """The streets as lines in the axes' coordinates, and what is drawn along them."""

    def __init__(self, ax: Axes, instance: Instance, places: np.ndarray) -> None:
        self.ax, self.instance = ax, instance
        # Coordinates times this are in true proportion.
        self.stretch = np.array([1.0, _aspect(instance)])
        lengths = np.linalg.norm(np.diff(places[instance.ends], axis=1) * self.stretch, axis=2)
        # The side of a typical block. Real junctions hold many short streets, hence the second.
        usual = np.median(lengths[lengths > 0]) if lengths.any() else 1.0
        extent = np.ptp(places * self.stretch, axis=0).max()
        self.block = float(max(usual, extent / np.sqrt(instance.n_edges)))
        self.weight = float(np.clip(12 / np.sqrt(instance.n_edges), 0.25, 1.0))
        self.roads = _roads(instance, places, self.block)

    def routes(self, routes: Mapping[int, Route]) -> None:
        passes: Counter[int] = Counter()
        served: set[int] = set()
        legend, is_crowded = [], len(routes) > _FEW_VEHICLES
        for number, route in routes.items():
            colour = _COLOURS[(number - 1) % len(_COLOURS)]
            serving: list[np.ndarray] = []
            deadheading: list[np.ndarray] = []
            for start, edge, share in zip(route.nodes, route.edges, route.served, strict=False):
                line = self.roads[edge]
                if share > 0 and edge not in served:
                    served.add(edge)
                else:
                    passes[edge] += 1
                    line = self._lane(line, passes[edge])
                is_forward = self.instance.nodes[self.instance.ends[edge, 0]] == start
                (serving if share > 0 else deadheading).append(line if is_forward else line[::-1])
            thin: Any = {"lw": 1.1 * self.weight, "ls": "--", "alpha": 0.45 if is_crowded else 0.9}
            self.ax.add_collection(LineCollection(deadheading, colors=[colour], **thin))
            self.ax.add_collection(
                LineCollection(serving, colors=[colour], lw=3 * self.weight, zorder=3)
            )
            self.arrows(serving, colour, 1.0, _MAX_ARROWS // len(routes))
            if not is_crowded:
                self.arrows(deadheading, colour, 0.55, _MAX_ARROWS // len(routes))
            elif serving:  # So many colours are hard to tell apart.
                longest = max(serving, key=lambda line: np.ptp(line * self.stretch, axis=0).max())
                self.tag(_middle(longest)[0], str(number), "black", "white", colour)
            legend.append(
                Line2D([], [], color=colour, lw=3, label=f"vehicle {number}: {route.cost:,.1f}")
            )
        key = [
            Line2D([], [], color="0.3", lw=3, label="serving"),
            Line2D([], [], color="0.3", lw=1.1, ls="--", label="deadheading"),
            Line2D([], [], color="black", marker="s", ms=8, ls="", label="depot"),
        ]
        handles = (legend if len(legend) <= len(_COLOURS) else []) + key
        self.ax.legend(handles=handles, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)

    def arrows(self, lines: list[np.ndarray], colour: Any, size: float, most: int) -> None:
        """Put an arrowhead halfway along each line, or along `most` of them."""
        if not lines:
            return
        middles = np.array(list(map(_middle, lines[:: -(-len(lines) // max(most, 1))])))
        places, headings = middles[:, 0], middles[:, 1] * self.stretch
        headings /= np.maximum(np.linalg.norm(headings, axis=1, keepdims=True), 1e-300)
        inches = 0.14 * size * max(self.weight, 0.55)
        self.ax.quiver(
            *places.T, *headings.T, color=colour, zorder=4, pivot="middle",
            units="inches", scale=1 / inches, width=inches / 4,
            headwidth=3.4, headlength=4, headaxislength=3.4,
        )  # fmt: skip

    def tag(self, place: np.ndarray, text: str, ink: Any, paper: Any, rim: Any) -> None:
        box = {"boxstyle": "round,pad=0.3", "facecolor": paper, "edgecolor": rim, "lw": 0.9}
        label = self.ax.text(place[0], place[1], shown(text), size=8, c=ink, bbox=box, zorder=5)
        label.set(ha="center", va="center", parse_math=False, clip_on=True)

    def _lane(self, road: np.ndarray, number: int) -> np.ndarray:
        """The road's line, moved sideways for its `number`-th further pass."""
        span = np.gradient(road * self.stretch, axis=0)
        normals = span[:, ::-1] * [-1, 1] / np.maximum(np.hypot(*span.T), 1e-300)[:, None]
        # Many passes crowd together rather than spill into the next street.
        return road + normals * self.block * 0.2 * np.tanh(_side(number) / 5) / self.stretch


def _aspect(instance: Instance) -> float:
    """How much longer a unit of y is than one of x: more than 1 for longitude and latitude."""
    if (places := instance.coordinates) is None:
        return 1.0
    # Unnamed coordinates are taken for degrees if they could be, and the streets are that short.
    is_short = np.median(np.abs(np.diff(places[instance.ends], axis=1)).max(axis=2)) < 0.05
    is_degrees = instance.epsg == _LONGITUDE_LATITUDE or (instance.epsg is None and is_short)
    if not is_degrees or (np.abs(places) > (180, 89)).any():
        return 1.0
    return float(1 / np.cos(np.radians(places[:, 1].mean())))


def _middle(line: np.ndarray, share: float = 0.5) -> tuple[np.ndarray, np.ndarray]:
    """The point halfway, or this far, along a line, and the line's direction there."""
    steps = np.diff(line, axis=0)
    along = np.cumsum([0, *np.hypot(*steps.T)])
    point = [np.interp(along[-1] * share, along, axis) for axis in line.T]
    return np.array(point), steps[np.searchsorted(along[1:], along[-1] * share)]


def _roads(instance: Instance, places: np.ndarray, block: float) -> list[np.ndarray]:
    """Each edge as ``[point, 2]``. Without geometry, parallel edges bend and a loop is round."""
    along = np.linspace(0, 1, 17)[:, None]
    shapes = instance.geometry if instance.coordinates is not None else ()
    roads = []
    earlier: Counter[frozenset] = Counter()
    for edge, (tail, head) in enumerate(instance.ends):
        if shapes and shapes[edge]:
            roads.append(np.array(shapes[edge], float))
            continue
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
    return roads


def _side(number: int) -> int:
    """0, 1, -1, 2, -2, ..."""
    return (number + 1) // 2 * (1 if number % 2 else -1)


def _layout(instance: Instance) -> np.ndarray:
    """Scale the distances from a few landmarks to two dimensions, and relax a small network.

    NetworkX relaxes only small networks quickly, and its spectral layout hides dead-end streets.
    """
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
