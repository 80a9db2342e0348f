"""What a CARP file says, whatever its layout: the header keys, the numbers and the edges."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from deap_transfer.errors import InputError, warn
from deap_transfer.io.files import StrPath
from deap_transfer.io.numbers import parse_number
from deap_transfer.ucarp.model.instance import (
    MAX_VEHICLES,
    Edge,
    Instance,
    require_size,
    smallest_fleet,
)

# What each header key means, in Spanish, English and Portuguese. Other keys are ignored.
KEYS = {
    "name": ("NOMBRE", "NAME", "NOME"),
    "nodes": ("VERTICES", "NODES"),
    "tasks": ("ARISTAS_REQ", "REQUIRED EDGES", "EDGES_REQ", "ARESTAS REQUERIDAS", "REQ_EDGES"),
    "other edges": (
        "ARISTAS_NOREQ",
        "NON-REQUIRED EDGES",
        "EDGES_NOREQ",
        "ARESTAS NAO REQUERIDAS",
        "NOREQ_EDGES",
    ),
    "one-way tasks": ("REQ_ARCS",),
    "other one-way edges": ("NOREQ_ARCS",),
    "vehicles": ("VEHICULOS", "VEHICLES", "VEICULOS"),
    "capacity": ("CAPACIDAD", "CAPACITY", "CAPACIDADE"),
    "depot": ("DEPOSITO", "DEPOT", "DEPOT NODE"),
    "unloading cost": ("DUMPING_COST",),
    "longest route": ("MAX_TRIP", "MAX_DURATION"),
    "tips": ("DUMPING_SITES",),
    "turn penalties": ("TURN_PENALTY",),
    "task list": ("LISTA_ARISTAS_REQ", "EDGE_REQ_LIST", "LIST_REQ_EDGES"),
    "other list": ("LISTA_ARISTAS_NOREQ", "EDGE_NOREQ_LIST", "LIST_NOREQ_EDGES"),
    "one-way task list": ("LIST_REQ_ARCS",),
    "other one-way list": ("LIST_NOREQ_ARCS",),
}
# The count of each kind of edge, by whether it is a task and whether it is one-way.
_KINDS = {
    (True, False): "tasks",
    (False, False): "other edges",
    (True, True): "one-way tasks",
    (False, True): "other one-way edges",
}
_AMOUNTS = ("capacity", "unloading cost", "longest route")
NUMBER_KEYS = ("nodes", "vehicles", "depot", *_KINDS.values(), *_AMOUNTS)
_LABELLED_EDGE = re.compile(
    r"\( ?(\S+?) ?, ?(\S+?) ?\) ?(?:serv_cost (\S+) trav_)?coste? (\S+)(?: demanda? (\S+))?", re.I
)
ADJACENCY_LISTS = (
    "the edges are given as adjacency lists, a row for each node, and that layout is not read; "
    "give a row for each edge, such as (1, 2) cost 3 demand 4"
)


@dataclass
class CarpFile:
    """What a file has said so far. Each number is checked as it arrives."""

    path: StrPath
    name: str = ""
    numbers: dict[str, float] = field(default_factory=dict)
    lines: dict[str, int] = field(default_factory=dict)
    edges: list[Edge] = field(default_factory=list)

    def number(self, what: str, text: str, line: int) -> float:
        try:
            return parse_number(text, "." if "," not in text else None)
        except InputError as error:
            raise InputError(f"{what}: {error}", self.path, line) from None

    def whole(self, what: str, text: str, line: int) -> int:
        value = self.number(what, text, line)
        if value < 0 or not value.is_integer():
            raise InputError(f"{what}: {text!r:.40} is not a whole number", self.path, line)
        return int(value)

    def set(self, what: str, text: str, line: int) -> None:
        value = (self.number if what in _AMOUNTS else self.whole)(what, text, line)
        if self.numbers.setdefault(what, value) != value:
            raise InputError(f"{what}: line {self.lines[what]} gave another value", self.path, line)
        self.lines[what] = line
        if what in ("vehicles", "capacity") and not value > 0:
            raise InputError(f"{what} must be more than 0", self.path, line)
        if what == "vehicles" and value > MAX_VEHICLES:
            raise InputError(f"vehicles must be at most {MAX_VEHICLES:,}", self.path, line)
        require_size(
            nodes=self.count("nodes"),
            tasks=self.count("tasks") + self.count("one-way tasks"),
            edges=sum(map(self.count, ("edges", *_KINDS.values()))),
            path=self.path,
            line=line,
        )

    def count(self, what: str) -> int:
        return int(self.numbers.get(what, 0))

    def add_edge(self, text: str, line: int, one_way: bool = False) -> None:
        """Read ``(1, 2) cost 3 demand 4``, or four bare numbers, where no demand means no task."""
        labelled = _LABELLED_EDGE.fullmatch(text)
        cells = labelled.group(1, 2, 4, 5) if labelled else text.split()
        if not labelled and is_adjacency_list(text):
            raise InputError(ADJACENCY_LISTS, self.path, line)
        if len(cells) != 4 or (text.startswith("(") and not labelled):
            raise InputError(
                f"expected an edge's two nodes, cost and demand, not {text!r:.60}", self.path, line
            )
        self.add_cells([*cells, labelled[3] if labelled else None], line, one_way)
        if not labelled and not self.edges[-1].demand:
            self.edges[-1] = self.edges[-1]._replace(demand=None)

    def add_cells(self, cells: Sequence[Any], line: int, one_way: bool) -> None:
        """Add an edge from its two nodes, its cost and, if it has them, demand and serving cost."""
        tail, head = (self.whole("node", cell, line) for cell in cells[:2])
        named = zip(("cost", "demand", "serving cost"), cells[2:], strict=False)
        amounts: Any = [
            None if cell is None else self.number(what, cell, line) for what, cell in named
        ]
        self.edges.append(Edge(tail, head, *amounts)._replace(line=line, one_way=one_way))
        require_size(edges=len(self.edges), path=self.path, line=line)

    def check_count(self, what: str, listed: int) -> None:
        if what in self.numbers and self.count(what) != listed:
            raise InputError(
                f"this line promises {self.count(what)} {what}, but the file lists {listed}",
                self.path,
                self.lines[what],
            )

    def instance(self) -> Instance:
        listed = Counter(_KINDS[edge.demand is not None, edge.one_way] for edge in self.edges)
        for what in _KINDS.values():
            self.check_count(what, listed[what])
        self.check_count("edges", len(self.edges))
        if {"one-way tasks", "capacity"} <= self.numbers.keys() and "vehicles" not in self.numbers:
            # Many files with one-way streets give no fleet.
            self.numbers["vehicles"] = smallest_fleet(
                self.edges, self.numbers["capacity"], self.path
            )
        for what in ("nodes", "capacity", "vehicles", "depot"):
            if what not in self.numbers:
                keys = " or ".join(KEYS[what][:2])
                raise InputError(f"no line gives the {what} ({keys})", self.path)
        nodes = {node for edge in self.edges for node in edge[:2]}
        allowed = range(self.count("nodes")) if 0 in nodes else range(1, self.count("nodes") + 1)
        for edge in self.edges:
            for node in (edge.tail, edge.head):
                if node not in allowed:
                    raise InputError(
                        f"node {node} is not one of the {len(allowed)} nodes, "
                        f"{allowed.start} to {allowed.stop - 1}",
                        self.path,
                        edge.line,
                    )
        depot = self.count("depot")
        if nodes and depot not in nodes:
            line = self.lines.get("depot")
            raise InputError(f"the depot {depot} is not on any edge", self.path, line)
        instance = Instance.from_edges(
            self.edges,
            depot=depot,
            capacity=self.numbers["capacity"],
            vehicles=self.count("vehicles"),
            name=self.name or Path(self.path).stem,
            path=self.path,
        )
        if longest := self.numbers.get("longest route"):
            warn(
                f"{self.path}: the longest route of {longest:g} is not enforced; "
                f"--shift {longest:g} puts a price on exceeding it, and --hard-shift keeps to it"
            )
        return replace(instance, unloading_cost=self.numbers.get("unloading cost", 0.0))


def is_adjacency_list(text: str) -> bool:
    """Whether a row has several bracketed groups, or more numbers than one edge needs."""
    return len(re.findall(r"[(\[{] ?\d", text)) > 1 or len(re.findall(r"[\d.]+", text)) > 6
