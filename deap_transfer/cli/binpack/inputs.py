"""What the packing commands take: files of items, distributions and policies."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from deap_transfer.cli.common import check_output
from deap_transfer.errors import InputError

if TYPE_CHECKING:
    from deap_transfer.binpacking import Apprentice, Policy

CLASSIC = ("first-fit", "best-fit", "sum-of-squares")
POLICY_HELP = f"{', '.join(CLASSIC)}, a saved policy or apprentice, or a tree's expression."
SOURCE_HELP = "A distribution such as ubp:20,5,10 or weibull:100,45,3, or a file of item sizes."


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
