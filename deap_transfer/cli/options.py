"""Options that commands of every kind take."""

from typing import Annotated

import typer

JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace existing results.")]
SeedOption = Annotated[int, typer.Option(help="The same seed gives the same result.")]
ThreadsOption = Annotated[
    int | None, typer.Option(help="No result depends on it.", show_default="all cores")
]
