"""The commands that use policies: pack and compare."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from deap_transfer.cli.binpack.inputs import (
    CLASSIC,
    POLICY_HELP,
    CapacityOption,
    ColumnOption,
    LayoutOption,
    ShuffleOption,
    SourceArgument,
    policy_of,
    sizes_of,
)
from deap_transfer.cli.commands import FIGURE_SUFFIXES, check_output, refuse_options
from deap_transfer.cli.common import note, print_json, print_table, progress, save_figure
from deap_transfer.cli.options import JsonOption, OverwriteOption, SeedOption
from deap_transfer.errors import InputError

if TYPE_CHECKING:
    from deap_transfer.binpacking import Distribution, Instance, Packing

_HEADER = ["Items", "Bins", "Lower bound", "Excess, %", "Fullness, %"]


def pack(
    file: Annotated[Path, typer.Argument(help="An OR-Library or BPPLIB file, a list or a CSV.")],
    policy: Annotated[str, typer.Option("--policy", "-p", help=POLICY_HELP)] = "best-fit",
    capacity: CapacityOption = None,
    shuffle: ShuffleOption = None,
    layout: LayoutOption = None,
    column: ColumnOption = None,
    out: Annotated[Path | None, typer.Option(help="Write each item's bin to this CSV.")] = None,
    seed: SeedOption = 0,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Pack a file's items in their order, each before the next is seen."""
    from deap_transfer.binpacking import read_instances
    from deap_transfer.binpacking.comparison import figures
    from deap_transfer.io.tables import write_table

    check_output(out, overwrite)
    instances = read_instances(file, capacity, shuffle=shuffle, layout=layout, column=column)
    packings = list(map(_packer(policy, None, seed), instances))
    rows = list(map(figures, instances, packings))
    if out:
        write_table(out, ["instance", "item", "size", "bin"], _placements(instances, packings))
        note(f"Saved {out}")
    if as_json:
        print_json({"policy": policy, "instances": rows, "total": _total(rows)})
        return
    if len(rows) > 1:
        rows.append({"instance": "All", **_total(rows)})
    print_table(["Instance", *_HEADER], ([row["instance"], *_cells(row)] for row in rows))


def compare(
    source: SourceArgument,
    policy: Annotated[
        list[str] | None,
        typer.Option("--policy", "-p", help=f"One more beside the classic rules: {POLICY_HELP}"),
    ] = None,
    streams: Annotated[int, typer.Option(help="How many streams a distribution gives.")] = 10,
    items: Annotated[int, typer.Option(help="The length of each of them.")] = 100_000,
    capacity: CapacityOption = None,
    shuffle: ShuffleOption = None,
    layout: LayoutOption = None,
    column: ColumnOption = None,
    plot: Annotated[Path | None, typer.Option(help="Save a plot: .png, .svg or .pdf.")] = None,
    seed: SeedOption = 0,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Pack the same items with the classic rules and with your policies."""
    from deap_transfer.binpacking import read_instances
    from deap_transfer.binpacking.comparison import drawn, figures
    from deap_transfer.binpacking.sources import is_file

    check_output(plot, overwrite, FIGURE_SUFFIXES)
    instances: Iterable[Instance]
    if is_file(source):
        refuse_options("items", "streams", since="a file's own items are packed, once")
        instances = read_instances(source, capacity, shuffle=shuffle, layout=layout, column=column)
        distribution, streams = None, len(instances)
    else:
        distribution, _ = sizes_of(source, capacity, layout, column)
        instances = drawn(distribution, streams, items, seed)
    names = dict.fromkeys([*CLASSIC, *(policy or [])])
    packers = {name: _packer(name, distribution, seed) for name in names}
    rows = []
    with progress("Instance", streams) as advance:
        for instance in instances:
            rows += [
                {"policy": name} | figures(instance, packers[name](instance)) for name in names
            ]
            advance()
    totals = [{"policy": name} | _total([r for r in rows if r["policy"] == name]) for name in names]
    if plot:
        import pandas as pd

        from deap_transfer.plotting import plot_comparison

        save_figure(plot_comparison(pd.DataFrame(rows)), plot)
        note(f"Saved {plot}")
    if as_json:
        print_json({"source": source, "policies": totals, "packings": rows})
    else:
        print_table(["Policy", *_HEADER], ([row["policy"], *_cells(row)] for row in totals))


def _packer(
    name: str, distribution: Distribution | None, seed: int
) -> Callable[[Instance], Packing]:
    """An apprentice needs a range of sizes: the distribution's, or else each instance's own."""
    from deap_transfer import binpacking as bp

    chosen = policy_of(name)
    if not isinstance(chosen, bp.Policy) and not distribution:
        note(f"{name} is told each instance's smallest and largest size, and nothing else about it")

    @cache
    def policy_for(sizes: Distribution) -> bp.Policy:
        return chosen if isinstance(chosen, bp.Policy) else chosen.policy(sizes)

    def packer(instance: Instance) -> Packing:
        items, capacity = instance.items, instance.capacity
        try:
            sizes = distribution or bp.UBP(capacity, int(items.min()), int(items.max()))
            return bp.pack(items, capacity, policy_for(sizes), seed=seed)
        except InputError as error:
            units = f", in units of 1/{instance.scale}" if instance.scale > 1 else ""
            raise InputError(f"{name} on {instance.name}{units}: {error}") from None

    return packer


def _placements(instances: list[Instance], packings: list[Packing]) -> Iterable[list[object]]:
    for instance, packing in zip(instances, packings, strict=True):
        sizes = instance.items if instance.scale == 1 else instance.items / instance.scale
        pairs = zip(sizes.tolist(), packing.assignment.tolist(), strict=True)
        for number, (size, chosen) in enumerate(pairs, 1):
            yield [instance.name, number, size, chosen + 1]


def _total(rows: list[dict[str, Any]]) -> dict[str, Any]:
    total = {name: sum(row[name] for row in rows) for name in ("items", "bins", "lower_bound")}
    return total | {
        "fullness": sum(row["fullness"] * row["bins"] for row in rows) / total["bins"],
        "excess": (total["bins"] - total["lower_bound"]) / total["lower_bound"],
    }


def _cells(row: dict[str, Any]) -> list[str]:
    counts = (f"{row[name]:,}" for name in ("items", "bins", "lower_bound"))
    return [*counts, f"{100 * row['excess']:.2f}", f"{100 * row['fullness']:.2f}"]
