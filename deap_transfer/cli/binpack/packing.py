"""The commands that use policies: pack and compare."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from deap_transfer.cli.commands import FIGURE_SUFFIXES, check_output, given, refuse_options
from deap_transfer.cli.common import note, print_json, print_table, progress, save_figure
from deap_transfer.cli.options import JsonOption, OverwriteOption, SeedOption
from deap_transfer.errors import InputError
from deap_transfer.io.tables import write_table

if TYPE_CHECKING:
    from deap_transfer.binpacking import Instance, Packing

CLASSIC = ("first-fit", "best-fit", "sum-of-squares")
POLICY_HELP = f"pretrained, {', '.join(CLASSIC)}, a saved file or run, or an expression."
SOURCE_HELP = "A distribution such as ubp:20,5,10 or weibull:100,45,3, or a file of item sizes."
_HEADER = ["Items", "Bins", "Lower bound", "Excess, %", "Fullness, %", "Most open"]


SourceArgument = Annotated[str, typer.Argument(help=SOURCE_HELP)]
CapacityOption = Annotated[
    float | None, typer.Option(help="The capacity of a bin, for a plain list or a table of sizes.")
]
LayoutOption = Annotated[
    str | None, typer.Option(help="orlib, bpplib or list, if the file could be read two ways.")
]
ColumnOption = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="HEADING[=MEANING]",
        help="What a table's column holds: size (the default), count or ignore. Repeatable.",
    ),
]
ShuffleOption = Annotated[
    int | None, typer.Option(metavar="SEED", help="Put a file's items in a random order.")
]
MaxOpenOption = Annotated[
    int | None,
    typer.Option(help="The most bins open at once. The fullest closes to make room for a new one."),
]
CountKnownOption = Annotated[bool, typer.Option(help="Tell the policy how many items will come.")]


@dataclass
class FileOptions:
    """How to read a file of items."""

    capacity: CapacityOption = None
    layout: LayoutOption = None
    columns: ColumnOption = None


def pack(
    file: Annotated[Path, typer.Argument(help="An OR-Library or BPPLIB file, a list or a table.")],
    reading: FileOptions,
    policy: Annotated[str, typer.Option("--policy", "-p", help=POLICY_HELP)] = "best-fit",
    max_open: MaxOpenOption = None,
    count_known: CountKnownOption = False,
    shuffle: ShuffleOption = None,
    out: Annotated[
        Path | None, typer.Option(help="Write each item and its bin to this CSV.")
    ] = None,
    seed: SeedOption = 0,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Pack a file's items in their order, each before the next is seen.

    A run brings the --max-open and --count-known that it was trained with, unless you type others.
    """
    from deap_transfer.binpacking import read_instances
    from deap_transfer.binpacking.comparison import packed_by, total_of

    check_output(out, overwrite)
    capacity, layout, columns = astuple(reading)
    instances = read_instances(file, capacity, shuffle=shuffle, layout=layout, column=columns)
    policies = _policies([policy])
    options = _as_trained([policy], max_open=max_open, count_known=count_known)
    packings, rows = [], []
    for instance in instances:
        [packing], [row] = packed_by(policies, instance, seed=seed, **options)
        packings.append(packing)
        rows.append(row)
    if out:
        write_table(out, _placement_header(instances[0]), _placements(instances, packings))
        note(f"Saved {out}")
    if as_json:
        print_json({"policy": policy, "instances": rows, "total": total_of(rows)})
        return
    if len(rows) > 1:
        rows.append({"instance": "All", **total_of(rows)})
    print_table(["Instance", *_HEADER], ([row["instance"], *_cells(row)] for row in rows))


def compare(
    source: SourceArgument,
    reading: FileOptions,
    policy: Annotated[
        list[str] | None,
        typer.Option("--policy", "-p", help=f"One more beside the classic rules: {POLICY_HELP}"),
    ] = None,
    streams: Annotated[int, typer.Option(help="How many streams a distribution gives.")] = 10,
    items: Annotated[int, typer.Option(help="The length of each of them.")] = 1_000,
    max_open: MaxOpenOption = None,
    count_known: CountKnownOption = False,
    shuffle: ShuffleOption = None,
    plot: Annotated[Path | None, typer.Option(help="Save a plot: .png, .svg or .pdf.")] = None,
    seed: SeedOption = 0,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Pack the same items with the classic rules and with your policies.

    A file that is sorted or grouped by size is shuffled, since online rules are made for streams.
    A run brings the --items, --max-open and --count-known that it was trained with, for all the
    policies, unless you type others.
    """
    from deap_transfer.binpacking import read_instances
    from deap_transfer.binpacking.comparison import as_streams, drawn, packed_by, total_of
    from deap_transfer.binpacking.readers import read_in_order
    from deap_transfer.binpacking.sources import is_file, sizes_of

    check_output(plot, overwrite, FIGURE_SUFFIXES)
    capacity, layout, columns = astuple(reading)
    instances: Iterable[Instance]
    if is_file(source):
        refuse_options("items", "streams", since="a file's own items are packed, once")
        if shuffle is None:
            in_order = read_in_order(source, capacity, layout, columns)
            if (read := as_streams(in_order, seed)) is not in_order:
                note("The items are sorted by size or grouped, so they are shuffled.")
        else:
            read = read_instances(source, capacity, shuffle=shuffle, layout=layout, column=columns)
        sizes, instances, streams = None, read, len(read)
    else:
        refuse_options("shuffle", since=f"{source} is not a file")
        sizes, _ = sizes_of(source, capacity, layout, columns)
        items = _as_trained(policy or [], items=items)["items"]
        instances = drawn(sizes, streams, items, seed)
    names = _policies([*CLASSIC, *(policy or [])], is_file=sizes is None)
    options = _as_trained(names, max_open=max_open, count_known=count_known)
    rows = []
    with progress("Instance", streams) as advance:
        for instance in instances:
            rows += packed_by(names, instance, sizes, seed=seed, **options)[1]
            advance()
    totals = [
        {"policy": name} | total_of([r for r in rows if r["policy"] == name]) for name in names
    ]
    if plot:
        import pandas as pd

        from deap_transfer.plotting import plot_comparison

        save_figure(plot_comparison(pd.DataFrame(rows)), plot)
    if as_json:
        print_json({"source": source, "policies": totals, "packings": rows})
    else:
        print_table(["Policy", *_HEADER], ([row["policy"], *_cells(row)] for row in totals))


def _policies(names: list[str], is_file: bool = True) -> dict[str, Any]:
    """Read the policies, and say what is worth knowing of them."""
    from deap_transfer import binpacking as bp
    from deap_transfer.binpacking.storage import policy_of

    policies = {name: policy_of(name) for name in names}
    if not any(isinstance(policy, bp.TreePolicy) for policy in policies.values()):
        refuse_options("count_known", since="only pretrained and other trees can use it")
    for name, policy in policies.items():
        if is_file and not isinstance(policy, bp.Policy):
            note(f"{name} is told each instance's smallest and largest size, and nothing else")
    return policies


def _as_trained(policies: Iterable[str], **options: Any) -> dict[str, Any]:
    """Replace the options that were not typed by those of the runs among the policies."""
    from deap_transfer.binpacking.storage import run_of

    runs = {name: run.read_settings(dict) for name in policies if (run := run_of(name))}
    for option in [name for name in options if runs and name not in given()]:
        options[option], *others = (run.get(option, options[option]) for run in runs.values())
        if any(other != options[option] for other in others):
            flag = "--" + option.replace("_", "-")
            raise InputError(f"{' and '.join(runs)} were trained with different {flag}; type one")
    return options


def _placement_header(instance: Instance) -> list[str]:
    ours = ["instance", "item", instance.heading, "bin"]
    return ours + [
        f"{name} (input)" if name.lower() in ours else name for name in instance.columns or ()
    ]


def _placements(instances: list[Instance], packings: list[Packing]) -> Iterable[list[object]]:
    for instance, packing in zip(instances, packings, strict=True):
        sizes = (f"{size / instance.scale:.15g}" for size in instance.items.tolist())
        own = (instance.columns or {}).values()
        rows = zip(sizes, (packing.assignment + 1).tolist(), *own, strict=True)
        yield from ([instance.name, number, *row] for number, row in enumerate(rows, 1))


def _cells(row: dict[str, Any]) -> list[str]:
    counts = (f"{row[name]:,}" for name in ("items", "bins", "lower_bound"))
    shares = (f"{100 * row[name]:.2f}" for name in ("excess", "fullness"))
    return [*counts, *shares, f"{row['most_open']:,}"]
