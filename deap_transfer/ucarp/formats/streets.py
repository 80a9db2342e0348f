"""A user's own streets as a CSV edge list, in and out."""

from __future__ import annotations

import math
import re
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path
from typing import Any

from deap_transfer.errors import InputError, warn
from deap_transfer.io.files import StrPath
from deap_transfer.io.tables import Column, Table, read_table, write_table
from deap_transfer.ucarp.formats import values
from deap_transfer.ucarp.formats.finding import NodeFinder, as_numbers, normalised
from deap_transfer.ucarp.formats.values import BACKWARD, FORWARD, LONGITUDE_LATITUDE, Point
from deap_transfer.ucarp.model.instance import (
    MAX_EDGES,
    MAX_VEHICLES,
    Edge,
    Instance,
    require_positive,
)

FROM = Column(("tail", "source", "start", "origin", "from node", "u"))
TO = Column(("head", "target", "end", "destination", "to node", "v"))
DRIVING_COSTS = ("driving cost", "travel cost", "traversal cost", "costs", "travel time")
COST = Column(("deadheading cost", "length", "distance", *DRIVING_COSTS), number=True)
DEMAND = Column(("demands",), number=True, blanks=True)


def _optional(*aliases: str, number: bool = False) -> Column:
    return Column(aliases, number, required=False, blanks=True)


_COORDINATES = {
    f"{end}_{axis}": _optional(f"{axis}_{end}", f"{axis}{number}", number=True)
    for number, end in ((1, "from"), (2, "to"))
    for axis in "xy"
}
_DEGREES = {
    f"{end}_{axis[:3]}": _optional(f"{end}_{axis}", number=True)
    for end in ("from", "to")
    for axis in ("longitude", "latitude")
}
_COLUMNS = {
    "from": FROM,
    "to": TO,
    "cost": COST,
    "demand": DEMAND,
    "serving_cost": _optional("service cost", "serve cost", number=True),
    "required": _optional(number=True)._replace(words=values.YES_NO),
    "oneway": _optional("is oneway", "directed")._replace(repeats=True),  # as in osm2pgrouting
    "direction": _optional("dir"),
    "reverse_cost": _optional(number=True),
    "name": _optional("street", "street name", "road")._replace(repeats=True),
    "geometry": _optional("wkt", "geom", "the geom"),
    **_COORDINATES,
    **_DEGREES,
}
_LENGTH = _optional("distance", number=True)
# OSMnx's table of edges has these columns, and a row for each direction of a two-way street.
_OSMNX = {"key": _optional(), "osmid": _optional()}


def read_streets(
    path: StrPath,
    *,
    depot: Hashable | None,
    capacity: float | None,
    vehicles: int | None,
    demand_per_length: float | None = None,
) -> Instance:
    """Read an edge list. `load_instance` describes the arguments."""
    columns = _COLUMNS | _OSMNX
    if demand_per_length is not None:
        columns |= {"demand": DEMAND._replace(required=False), "length": _LENGTH}
    table = read_table(path, columns, max_rows=MAX_EDGES)
    nodes = _nodes(table, path)
    shapes = [values.line_of(row.get("geometry")) for _, row in table]
    edges = []
    for (line, row), word, (points, _) in zip(table, _directions(table, path), shapes, strict=True):
        try:
            edge = _edge(row, values.direction_of(word), demand_per_length)
        except InputError as error:
            raise InputError(str(error), path, line) from None
        points = points if edge.tail == row["from"] else points[::-1]
        tail, head = nodes[edge.tail], nodes[edge.head]
        edges.append(edge._replace(tail=tail, head=head, line=line, geometry=points))
    places = _coordinates(table, nodes, path) or _line_ends(edges)
    edges = [values.aligned(edge, places) for edge in edges]
    if {"osmid", "oneway"} <= table.columns.keys():
        repeated = values.twins(edges)
        edges = [edge for place, edge in enumerate(edges) if place not in repeated]
    if capacity is None:
        raise InputError("a street list needs the vehicles' capacity (--capacity)", path)
    found = NodeFinder(nodes.values()).get("depot" if depot is None else depot)
    if found is None and depot is None:
        raise InputError("a street list needs a depot (--depot), or a node named depot", path)
    epsg_of_columns = LONGITUDE_LATITUDE if "from_lon" in table.columns else None
    instance = Instance.from_edges(
        edges,
        depot=depot if found is None else found,
        capacity=capacity,
        vehicles=smallest_fleet(edges, capacity) if vehicles is None else vehicles,
        name=Path(path).stem,
        coordinates=places,
        epsg=next((code for _, code in shapes if code), epsg_of_columns),
        path=path,
    )
    for (line, row), (points, _) in zip(table, shapes, strict=True):
        if values.text_of(row.get("geometry")) and not points:
            warn(f"{path}, line {line}: a geometry that is not one WKT LINESTRING is not used")
            break
    for mistake in _likely_mistakes(table, edges, capacity):
        warn(f"{path}: {mistake}", stacklevel=3)
    return instance


def _edge(row: dict[str, Any], direction: int | None, demand_per_length: float | None) -> Edge:
    """Make a street of a row. A one-way street starts where it may be entered."""
    cost, back = row["cost"], row.get("reverse_cost")
    if back is not None and min(cost, back) < 0:  # pgRouting's mark on a forbidden direction
        allowed = FORWARD if back < 0 else BACKWARD
        if direction == -allowed:
            raise InputError("the one-way value allows only the direction whose cost is negative")
        direction = allowed
    if back is not None and direction == BACKWARD:
        cost = back
    if back is not None and not direction and not math.isclose(cost, back, rel_tol=1e-6):
        raise InputError(
            "costs that differ by direction (a windy network) are not modelled; give a negative "
            "reverse_cost for a one-way street, or list each direction as a one-way street"
        )
    demand = row.get("demand") or 0.0
    if demand_per_length is not None:
        length = cost if row.get("length") is None else row["length"]
        demand = 0.0 if row.get("required") == 0 else demand_per_length * abs(length)
    required = demand != 0 if row.get("required") is None else row["required"]
    if demand and not required:
        raise InputError("this street has a demand, but is marked as not required")
    amounts = cost, demand if required else None, row.get("serving_cost")
    name = values.name_of(row.get("name"))
    edge = Edge(row["from"], row["to"], *amounts, one_way=bool(direction), name=name)
    return values.turned(edge) if direction == BACKWARD else edge


def _directions(table: Table, path: StrPath) -> list[str | None]:
    """Each row's one-way value, with the letters T and F settled."""
    blank: list[str | None] = [None] * len(table.lines)
    cells = table.columns.get("oneway") or table.columns.get("direction", blank)
    words = {cell.upper() for cell in cells if cell}
    if "oneway" not in table.columns:
        try:
            list(map(values.direction_of, words))
        except InputError as error:  # such as a compass direction
            warn(f"{path}: the column 'direction' is not used, since {error}")
            return blank
    if "B" in words:  # Geofabrik's shapefiles: both ways, only From the start, or only To it
        return [{"F": "yes", "T": "-1"}.get(cell.upper(), cell) if cell else None for cell in cells]
    if {"T", "F"} & set(cells):
        raise InputError(
            "the one-way values T and F could mean true and false, or to and from; "
            "write yes, no, or -1 for backwards",
            path,
        )
    return cells


def _likely_mistakes(table: Table, edges: Sequence[Edge], capacity: float) -> Iterator[str]:
    """Describe what the list may hold, but its author is unlikely to have meant."""
    if not any(edge.one_way for edge in edges):
        for heading in filter(re.compile(r"one.?way|direct(ed|ion)", re.I).search, table.unused):
            yield f"the column {heading!r} is not used; name it 'oneway' to mark one-way streets"
    tasks: dict[tuple[object, ...], int | None] = {}
    for edge in edges:
        if edge.one_way or not edge.demand or edge.tail == edge.head:
            continue
        if other := tasks.get((edge.head, edge.tail, edge.cost, edge.demand)):
            yield (
                f"line {edge.line} is line {other} in reverse, and counts as a second task; "
                "list a two-way street once"
            )
            break
        tasks[edge[:4]] = edge.line
    if (loads := sum(edge.demand or 0 for edge in edges) / capacity) > MAX_VEHICLES:
        yield (
            f"the demand is {loads:,.0f} vehicle loads, and a fleet has at most {MAX_VEHICLES:,}; "
            "are the demands and the capacity in the same unit?"
        )


def write_streets(instance: Instance, path: StrPath) -> None:
    """Write an instance's edges as CSV. The depot, capacity and fleet are not part of the file."""
    columns = {
        "from": [instance.nodes[tail] for tail in instance.ends[:, 0]],
        "to": [instance.nodes[head] for head in instance.ends[:, 1]],
        "cost": instance.cost.tolist(),
        "demand": instance.demand.tolist(),
        "serving_cost": instance.serving_cost.tolist(),
        "required": ["yes" if required else "no" for required in instance.required],
    }
    if instance.one_way.any():
        columns["oneway"] = ["yes" if one_way else "no" for one_way in instance.one_way]
    if instance.street_names:
        columns["name"] = list(instance.street_names)
    in_degrees = instance.epsg == LONGITUDE_LATITUDE
    if instance.coordinates is not None:
        places = instance.coordinates[instance.ends].reshape(-1, 4)
        columns.update(
            zip(_DEGREES if in_degrees else _COORDINATES, places.T.tolist(), strict=True)
        )
        if instance.geometry or (instance.epsg and not in_degrees):
            code = None if in_degrees else instance.epsg
            lines = (values.points_of(instance, edge) for edge in range(instance.n_edges))
            columns["geometry"] = [values.as_wkt(points, code) for points in lines]
    write_table(path, list(columns), zip(*columns.values(), strict=True))


def smallest_fleet(edges: Sequence[Edge], capacity: float) -> int:
    """The fewest vehicles that could carry the expected demand in one trip each."""
    require_positive("the capacity", capacity)
    loads = sum(edge.demand or 0 for edge in edges) / capacity
    return math.ceil(min(loads, MAX_VEHICLES)) if loads > 1 else 1


def _nodes(table: Table, path: StrPath) -> dict[Any, Hashable]:
    """Map each cell to its node. Numbered nodes become numbers, as in a benchmark file."""
    lines: dict[str, int] = {}
    for line, row in table:
        lines.setdefault(row["from"], line)
        lines.setdefault(row["to"], line)
    if numbered := as_numbers(lines):
        return numbered
    spellings: dict[str, str] = {}
    for name, line in lines.items():
        if (other := spellings.setdefault(normalised(name), name)) != name:
            raise InputError(
                f"node {name!r} is spelled {other!r} on line {lines[other]}; "
                "use one spelling or, for two nodes, names that differ more",
                path,
                line,
            )
    return {name: name for name in lines}


def _coordinates(table: Table, nodes: dict[str, Hashable], path: StrPath) -> dict[Hashable, Point]:
    """A node's place is taken from the first row that gives it."""
    places: dict[Hashable, Point] = {}
    axes = ("lon", "lat") if "from_lon" in table.columns else ("x", "y")
    for line, row in table:
        for end in ("from", "to"):
            names = [f"{end}_{axis}" for axis in axes]
            x, y = map(row.get, names)
            if x is None and y is None:
                continue
            if x is None or y is None or not math.isfinite(x + y):
                raise InputError(f"{' and '.join(names)} must both be finite numbers", path, line)
            places.setdefault(nodes[row[end]], (x, y))
    return places


def _line_ends(edges: Sequence[Edge]) -> dict[Hashable, Point]:
    """The nodes' places, if every node lies at the end of a street's geometry."""
    places: dict[Hashable, Point] = {}
    for edge in edges:
        if edge.geometry:
            places.setdefault(edge.head, edge.geometry[-1])
            places.setdefault(edge.tail, edge.geometry[0])
    return places if all(node in places for edge in edges for node in edge[:2]) else {}
