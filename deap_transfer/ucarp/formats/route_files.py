"""Routes out, as CSV and JSON."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from deap_transfer.errors import InputError
from deap_transfer.io.files import StrPath, write_atomically
from deap_transfer.io.tables import write_table
from deap_transfer.ucarp.model.routes import Route, Routes

ROUTE_SUFFIXES = (".csv", ".json")
VERSION = 1
_STEP = ("from", "to", "edge", "served", "cost_so_far")


def write_routes(routes: Routes, path: StrPath) -> None:
    """Write each vehicle's steps, as CSV or JSON by the file's suffix.

    Vehicles, steps and edges are numbered from 1. `served` is the share of the edge's demand
    that the step serves.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in ROUTE_SUFFIXES:
        raise InputError(f"the name must end in {' or '.join(ROUTE_SUFFIXES)}", path)
    numbered = list(enumerate(routes, start=1))
    if suffix == ".csv":
        rows = (
            (vehicle, number, *step)
            for vehicle, route in numbered
            for number, step in enumerate(_steps(route), start=1)
        )
        write_table(path, ("vehicle", "step", *_STEP), rows)
        return
    document = {
        "format": "deap_transfer.routes",
        "version": VERSION,
        "total_cost": routes.total_cost,
        "routes": [
            {
                "vehicle": vehicle,
                "cost": route.cost,
                "nodes": route.nodes,
                "steps": [dict(zip(_STEP, step, strict=True)) for step in _steps(route)],
            }
            for vehicle, route in numbered
        ],
    }
    write_atomically(path, json.dumps(document, indent=1, default=_label) + "\n")


def _steps(route: Route) -> Iterator[tuple[Any, ...]]:
    edges = (edge + 1 for edge in route.edges)
    return zip(route.nodes[:-1], route.nodes[1:], edges, route.served, route.clocks, strict=True)


def _label(node: object) -> object:
    """A graph's nodes can be any objects."""
    return node.item() if isinstance(node, np.generic) else str(node)
