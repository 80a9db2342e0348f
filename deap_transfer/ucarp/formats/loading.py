"""From a path or a name to an instance."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from deap_transfer.errors import InputError
from deap_transfer.io.files import StrPath
from deap_transfer.ucarp.formats.benchmarks import DATA_VARIABLE, find_benchmark, registry
from deap_transfer.ucarp.formats.carp_format import read_carp
from deap_transfer.ucarp.formats.streets import NodeFinder, read_streets
from deap_transfer.ucarp.model.generator import BUILT_IN, built_in
from deap_transfer.ucarp.model.instance import Edge, Instance


def load_instance(
    source: StrPath,
    *,
    depot: Hashable | None = None,
    capacity: float | None = None,
    vehicles: int | None = None,
) -> Instance:
    """Load an instance from a file, or by its name.

    Parameters
    ----------
    source
        A file: a street list if it ends in ``.csv`` or ``.tsv``, otherwise a CARP benchmark file in
        any known dialect. Or a built-in name, ``"town"`` or ``"city"``. Or a benchmark's name, such
        as ``"gdb1"``, which is looked up below the folder ``DEAP_TRANSFER_DATA``, then in the
        user's cache, and is otherwise downloaded.
    depot, capacity, vehicles
        These replace the instance's own. A street list has none, so it needs `capacity`, and
        `depot` unless a node is named so. Its fleet is by default the smallest that could carry
        the expected demand.
    """
    path, name = Path(source), str(source)
    is_file = path.exists() and not path.is_dir()
    if is_file and path.suffix.lower() in (".csv", ".tsv"):
        return read_streets(path, depot=depot, capacity=capacity, vehicles=vehicles)
    if is_file:
        instance = read_carp(path)
    elif name.lower() in BUILT_IN:
        instance = built_in(name.lower())
    elif found := find_benchmark(name):
        instance = read_carp(found)
    else:
        raise _not_found(name)
    if depot is not None or capacity is not None:
        instance = _rebuilt(instance, depot, capacity)
    return instance if vehicles is None else replace(instance, vehicles=vehicles)


def _rebuilt(instance: Instance, depot: Hashable | None, capacity: float | None) -> Instance:
    """Go through `from_edges` again, since tasks may now be out of reach or too heavy."""
    nodes = instance.nodes
    found = nodes[instance.depot] if depot is None else NodeFinder(nodes).get(depot)
    rows = zip(instance.ends, instance.cost, instance.demand, instance.required, strict=True)
    rebuilt = Instance.from_edges(
        (
            Edge(nodes[tail], nodes[head], cost, demand if required else None)
            for (tail, head), cost, demand, required in rows
        ),
        depot=depot if found is None else found,
        capacity=instance.capacity if capacity is None else capacity,
        vehicles=instance.vehicles,
    )
    return replace(instance, depot=rebuilt.depot, capacity=rebuilt.capacity)


def _not_found(name: str) -> InputError:
    path = Path(name)
    if path.is_dir():
        return InputError(
            "this is a folder, not an instance's file; to learn from a run, use --from", path
        )
    if path.suffix or len(path.parts) > 1:
        return InputError("there is no such file", path)
    names = {known: known for known in BUILT_IN}
    names |= {known: benchmark.place.stem for known, benchmark in registry().items()}
    close = get_close_matches(name.lower(), names, n=1)
    return InputError(
        f"{name!r} is not a file, a built-in network ({', '.join(BUILT_IN)}), a gdb, val or egl "
        f"benchmark, or a file's name below {DATA_VARIABLE}"
        + (f"; did you mean {names[close[0]]}?" if close else "")
    )
