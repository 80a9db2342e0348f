"""A user's own streets as a CSV edge list, in and out."""

from __future__ import annotations

import math
import re
import unicodedata
import warnings
from collections.abc import Hashable, Iterable, Iterator, Sequence
from pathlib import Path

from deap_transfer.errors import InputError, TransferWarning
from deap_transfer.io.files import StrPath
from deap_transfer.io.tables import Column, Table, read_table, write_table
from deap_transfer.ucarp.model.instance import MAX_EDGES, MAX_VEHICLES, Edge, Instance

FROM = Column(("tail", "source", "start", "origin", "from node", "u"))
TO = Column(("head", "target", "end", "destination", "to node", "v"))
COST = Column(("deadheading cost", "length", "distance"), number=True)
_YES_NO = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_COORDINATES = {
    f"{end}_{axis}": Column(
        (f"{axis}_{end}", f"{axis}{number}", *(f"{end}_{word}" for word in words)),
        number=True,
        required=False,
        blanks=True,
    )
    for number, end in ((1, "from"), (2, "to"))
    for axis, words in (("x", ("lon", "longitude")), ("y", ("lat", "latitude")))
}
_COLUMNS = {
    "from": FROM,
    "to": TO,
    "cost": COST,
    "demand": Column(number=True, blanks=True),
    "serving_cost": Column(("service cost", "serve cost"), True, required=False, blanks=True),
    "required": Column(number=True, required=False, blanks=True, words=_YES_NO),
    **_COORDINATES,
}
_ONE_WAY = re.compile(r"one.?way|direct(ed|ion)", re.I)
_WHOLE_NUMBER = re.compile(r"(0|-?[1-9]\d{0,17})([.,]0{1,2})?")


def read_streets(
    path: StrPath, *, depot: Hashable | None, capacity: float | None, vehicles: int | None
) -> Instance:
    """Read an edge list. `load_instance` describes the arguments."""
    table = read_table(path, _COLUMNS, max_rows=MAX_EDGES)
    nodes = _nodes(table, path)
    edges = []
    for line, row in table:
        demand = row["demand"] or 0.0
        required = demand != 0 if row.get("required") is None else row["required"]
        if demand and not required:
            raise InputError("this street has a demand, but is marked as not required", path, line)
        ends = nodes[row["from"]], nodes[row["to"]]
        edges.append(
            Edge(*ends, row["cost"], demand if required else None, row.get("serving_cost"), line)
        )
    if capacity is None:
        raise InputError("a street list needs the vehicles' capacity (--capacity)", path)
    found = NodeFinder(nodes.values()).get("depot" if depot is None else depot)
    if found is None and depot is None:
        raise InputError("a street list needs a depot (--depot), or a node named depot", path)
    instance = Instance.from_edges(
        edges,
        depot=depot if found is None else found,
        capacity=capacity,
        vehicles=smallest_fleet(edges, capacity) if vehicles is None else vehicles,
        name=Path(path).stem,
        coordinates=_coordinates(table, nodes, path),
        path=path,
    )
    for mistake in _likely_mistakes(table, edges, capacity):
        warnings.warn(f"{path}: {mistake}", TransferWarning, stacklevel=3)
    return instance


def _likely_mistakes(table: Table, edges: Sequence[Edge], capacity: float) -> Iterator[str]:
    """Describe what the list may hold, but its author is unlikely to have meant."""
    for heading in filter(_ONE_WAY.match, table.unused):
        yield f"the column {heading!r} is not used; every street is two-way"
    tasks: dict[tuple[object, ...], int | None] = {}
    for tail, head, cost, demand, _, line in edges:
        if demand and (other := tasks.get((head, tail, cost, demand))) and tail != head:
            yield (
                f"line {line} is line {other} in reverse, and counts as a second task; "
                "list a two-way street once"
            )
            break
        tasks[tail, head, cost, demand] = line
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
    if instance.coordinates is not None:
        places = instance.coordinates[instance.ends].reshape(-1, 4)
        columns.update(zip(_COORDINATES, places.T.tolist(), strict=True))
    write_table(path, list(columns), zip(*columns.values(), strict=True))


def smallest_fleet(edges: Sequence[Edge], capacity: float) -> int:
    """The fewest vehicles that could carry the expected demand in one trip each."""
    loads = sum(edge.demand or 0 for edge in edges) / capacity if capacity > 0 else 1
    return math.ceil(min(loads, MAX_VEHICLES)) if loads > 1 else 1


class NodeFinder:
    """Finds the node that a user's text names, whatever its letter case and spacing."""

    def __init__(self, nodes: Iterable[Hashable]) -> None:
        self._exact = {str(node): node for node in nodes}
        self._similar = {_normalised(text): node for text, node in self._exact.items()}

    def get(self, name: object) -> Hashable | None:
        text = str(name)
        return self._exact[text] if text in self._exact else self._similar.get(_normalised(text))


def _normalised(name: str) -> str:
    whole = _WHOLE_NUMBER.fullmatch(name)
    if whole:
        return whole[1]
    return " ".join(unicodedata.normalize("NFKC", name).casefold().rstrip(".").split())


def _nodes(table: Table, path: StrPath) -> dict[str, Hashable]:
    """Map each cell to its node. Numbered nodes become numbers, as in a benchmark file."""
    lines: dict[str, int] = {}
    for line, row in table:
        lines.setdefault(row["from"], line)
        lines.setdefault(row["to"], line)
    if all(map(_WHOLE_NUMBER.fullmatch, lines)):
        return {name: int(_normalised(name)) for name in lines}
    spellings: dict[str, str] = {}
    for name, line in lines.items():
        if (other := spellings.setdefault(_normalised(name), name)) != name:
            raise InputError(
                f"node {name!r} is spelled {other!r} on line {lines[other]}; "
                "use one spelling or, for two nodes, names that differ more",
                path,
                line,
            )
    return {name: name for name in lines}


def _coordinates(
    table: Table, nodes: dict[str, Hashable], path: StrPath
) -> dict[Hashable, tuple[float, float]]:
    """A node's place is taken from the first row that gives it."""
    places: dict[Hashable, tuple[float, float]] = {}
    for line, row in table:
        for end in ("from", "to"):
            x, y = row.get(f"{end}_x"), row.get(f"{end}_y")
            if x is None and y is None:
                continue
            if x is None or y is None or not math.isfinite(x + y):
                raise InputError(f"{end}_x and {end}_y must both be finite numbers", path, line)
            places.setdefault(nodes[row[end]], (x, y))
    return places
