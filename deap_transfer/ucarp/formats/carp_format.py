"""The CARP benchmark format, in every dialect that we know of."""

from __future__ import annotations

import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, dropwhile, islice
from pathlib import Path

from deap_transfer.errors import InputError
from deap_transfer.io.files import StrPath, read_text
from deap_transfer.io.tables import parse_number
from deap_transfer.ucarp.model.instance import MAX_VEHICLES, Edge, Instance, require_size

MAX_BYTES = 16 * 2**20

# What each header key means, in Spanish, English and Portuguese. Other keys are ignored.
KEYS = {
    "name": ("NOMBRE", "NAME", "NOME"),
    "nodes": ("VERTICES", "NODES"),
    "tasks": ("ARISTAS_REQ", "REQUIRED EDGES", "EDGES_REQ", "ARESTAS REQUERIDAS"),
    "other edges": ("ARISTAS_NOREQ", "NON-REQUIRED EDGES", "EDGES_NOREQ", "ARESTAS NAO REQUERIDAS"),
    "vehicles": ("VEHICULOS", "VEHICLES", "VEICULOS"),
    "capacity": ("CAPACIDAD", "CAPACITY", "CAPACIDADE"),
    "depot": ("DEPOSITO", "DEPOT"),
    "task list": ("LISTA_ARISTAS_REQ", "EDGE_REQ_LIST"),
    "other list": ("LISTA_ARISTAS_NOREQ", "EDGE_NOREQ_LIST"),
}
_NUMBER_KEYS = ("nodes", "tasks", "other edges", "vehicles", "capacity", "depot")
_LABELLED_EDGE = re.compile(
    r"\( ?(\S+?) ?, ?(\S+?) ?\) ?coste? (\S+)(?: demanda? (\S+))?", re.IGNORECASE
)
_MAX_LINE = 1_000

_Lines = Iterable[tuple[int, str]]


def _spelling(key: str) -> str:
    return re.sub(r"[\W_]", "", key.upper())


_MEANINGS = {_spelling(key): meaning for meaning, keys in KEYS.items() for key in keys}


@dataclass
class _CarpFile:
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
        value = (self.number if what == "capacity" else self.whole)(what, text, line)
        if self.numbers.setdefault(what, value) != value:
            raise InputError(f"{what}: line {self.lines[what]} gave another value", self.path, line)
        self.lines[what] = line
        if what in ("vehicles", "capacity") and not value > 0:
            raise InputError(f"{what} must be more than 0", self.path, line)
        if what == "vehicles" and value > MAX_VEHICLES:
            raise InputError(f"vehicles must be at most {MAX_VEHICLES:,}", self.path, line)
        require_size(
            nodes=self.count("nodes"),
            tasks=self.count("tasks"),
            edges=self.count("edges") + self.count("tasks") + self.count("other edges"),
            path=self.path,
            line=line,
        )

    def count(self, what: str) -> int:
        return int(self.numbers.get(what, 0))

    def add_edge(self, text: str, line: int) -> None:
        """Read ``(1, 2) cost 3 demand 4``, or four bare numbers, where no demand means no task."""
        labelled = _LABELLED_EDGE.fullmatch(text)
        cells = labelled.groups() if labelled else text.split()
        if len(cells) != 4 or (text.startswith("(") and not labelled):
            raise InputError(
                f"expected an edge's two nodes, cost and demand, not {text!r:.60}", self.path, line
            )
        tail, head = (self.whole("node", cell, line) for cell in cells[:2])
        cost = self.number("cost", cells[2], line)
        demand = None if cells[3] is None else self.number("demand", cells[3], line)
        self.edges.append(Edge(tail, head, cost, demand if labelled else demand or None, line=line))
        require_size(edges=len(self.edges), path=self.path, line=line)

    def check_count(self, what: str, listed: int) -> None:
        if what in self.numbers and self.count(what) != listed:
            raise InputError(
                f"this line promises {self.count(what)} {what}, but the file lists {listed}",
                self.path,
                self.lines[what],
            )

    def instance(self) -> Instance:
        tasks = sum(edge.demand is not None for edge in self.edges)
        self.check_count("tasks", tasks)
        self.check_count("other edges", len(self.edges) - tasks)
        self.check_count("edges", len(self.edges))
        for what in ("nodes", "vehicles", "capacity", "depot"):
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
        return Instance.from_edges(
            self.edges,
            depot=depot,
            capacity=self.numbers["capacity"],
            vehicles=self.count("vehicles"),
            name=self.name or Path(self.path).stem,
            path=self.path,
        )


def read_carp(path: StrPath) -> Instance:
    """Read a benchmark file, with or without header keys."""
    text = read_text(path, MAX_BYTES)
    if not text.strip():
        raise InputError("the file is empty", path)
    carp = _CarpFile(path)
    body = dropwhile(lambda line: _is_title(line[1]), _lines(text, path))
    first = list(islice(body, 1))
    is_numeric = first and first[0][1].isdecimal()
    (_read_numeric if is_numeric else _read_keyed)(chain(first, body), carp)
    return carp.instance()


def _is_title(text: str) -> bool:
    return not text.isdecimal() and _spelling(text.partition(":")[0]) not in _MEANINGS


def _lines(text: str, path: StrPath) -> Iterator[tuple[int, str]]:
    for line, content in enumerate(io.StringIO(text, newline=None), start=1):
        if len(content) > _MAX_LINE:
            raise InputError(f"the line is longer than {_MAX_LINE:,} characters", path, line)
        if content := " ".join(content.partition("#")[0].split()):
            yield line, content


def _read_keyed(lines: _Lines, carp: _CarpFile) -> None:
    section = None
    for line, text in lines:
        key, colon, value = text.partition(":")
        meaning = _MEANINGS.get(_spelling(key))
        if meaning == "name":
            carp.name = value.strip()
        elif meaning in _NUMBER_KEYS:
            carp.set(meaning, value.strip(), line)
        elif meaning:
            section = meaning
        elif not colon and carp.numbers and _may_be_edge(text, carp):
            carp.add_edge(text, line)
            if section == "task list" and text[0] == "(" and carp.edges[-1].demand is None:
                raise InputError("this task has no demand", carp.path, line)
    if not carp.numbers:
        raise InputError(
            "this is no CARP file: it has no keys such as VERTICES "
            "(the name of a street list must end in .csv)",
            carp.path,
        )


def _may_be_edge(text: str, carp: _CarpFile) -> bool:
    """Titles, column headings, rules and END are passed over, but no broken row of the list."""
    return bool(re.search(r"\d", text) if carp.edges else re.match(r"[(\d]", text))


def _read_numeric(lines: _Lines, carp: _CarpFile) -> None:
    """Nodes, edges, the edge rows, vehicles, capacity, and bounds that we have no use for."""
    carp.numbers["depot"] = 0
    expected = ["nodes", "edges", "vehicles", "capacity"]
    for line, text in lines:
        if " " in text or len(carp.edges) < carp.count("edges"):
            if " " not in text:
                carp.check_count("edges", len(carp.edges))
            carp.add_edge(text, line)
        elif expected:
            carp.set(expected.pop(0), text, line)
    if expected:
        carp.check_count("edges", len(carp.edges))
        raise InputError(f"the file ends before it gives the {expected[0]}", carp.path)
