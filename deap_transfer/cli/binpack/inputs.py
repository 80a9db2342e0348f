"""What the packing commands take: files of items, distributions and policies."""

from __future__ import annotations

import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from deap_transfer.cli.common import check_output
from deap_transfer.errors import InputError, TransferWarning

if TYPE_CHECKING:
    from deap_transfer.binpacking import Apprentice, Distribution, Policy

CLASSIC = ("first-fit", "best-fit", "sum-of-squares")
POLICY_HELP = f"{', '.join(CLASSIC)}, a saved policy or apprentice, or a tree's expression."
SOURCE_HELP = "A distribution such as ubp:20,5,10 or weibull:100,45,3, or a file of item sizes."
_LIKE_A_DISTRIBUTION = re.compile(r"\w{2,}[:(]|(ubp|weibull)$|\d+,", re.I)

SourceArgument = Annotated[str, typer.Argument(help=SOURCE_HELP)]
CapacityOption = Annotated[
    float | None, typer.Option(help="The capacity of a bin, for a plain list or CSV of sizes.")
]
LayoutOption = Annotated[
    str | None, typer.Option(help="orlib, bpplib or list, if the file could be read two ways.")
]
ColumnOption = Annotated[str | None, typer.Option(help="The heading of a CSV file's sizes.")]
ShuffleOption = Annotated[
    int | None, typer.Option(metavar="SEED", help="Put a file's items in a random order.")
]


def is_file(source: str) -> bool:
    """Whether a source is meant as a file, even a missing one, rather than a distribution."""
    return Path(source).is_file() or not _LIKE_A_DISTRIBUTION.match(source)


def distribution_of(
    source: str, capacity: float | None = None, layout: str | None = None, column: str | None = None
) -> Distribution:
    """Return a named distribution, or that of all the items in a file."""
    import numpy as np

    from deap_transfer.binpacking import Empirical, read_instances
    from deap_transfer.binpacking.items import as_distribution

    if not is_file(source):
        distribution = as_distribution(source)
        if capacity not in (None, distribution.capacity):
            raise InputError(f"{distribution} has its own capacity; leave out --capacity")
        return distribution
    with warnings.catch_warnings(action="ignore", category=TransferWarning):  # Order is no matter.
        instances = read_instances(source, capacity, layout=layout, column=column)
    if len({(instance.capacity, instance.scale) for instance in instances}) > 1:
        raise InputError(
            "the instances differ in capacity, so they are no one distribution", source
        )
    items = np.concatenate([instance.items for instance in instances])
    return Empirical(items, instances[0].capacity)


def policy_of(text: str) -> Policy | Apprentice:
    """Return the rule, the saved file's content or the tree that a text stands for."""
    from deap_transfer import binpacking as bp

    rules = dict(zip(CLASSIC, (bp.FirstFit(), bp.BestFit(), bp.SumOfSquares()), strict=True))
    for name, rule in rules.items():
        if "".join(filter(str.isalnum, text.lower())) == name.replace("-", ""):
            return rule
    if text.lower().endswith(".json") or ("(" not in text and Path(text).is_file()):
        from deap_transfer.binpacking.storage import load

        return load(text)
    try:
        return bp.TreePolicy(text)
    except InputError as error:
        if "(" in text:
            raise
        raise InputError(f"unknown policy {text!r}; give {POLICY_HELP[:-1]}") from error


def check_outputs(
    outputs: Sequence[Path | None], overwrite: bool, inputs: Sequence[object]
) -> None:
    """Refuse to write a file twice, over an input, or over anything else unasked."""
    taken = {Path(str(name)).resolve() for name in inputs}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise InputError("the command already reads or writes this file", path)
        taken.add(path.resolve())
        check_output(path, overwrite)
