"""``ucarp export``."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Literal

import typer

from deap_transfer.cli.commands import check_output, refuse_options
from deap_transfer.cli.common import note, print_json, say
from deap_transfer.cli.options import JsonOption, OverwriteOption
from deap_transfer.cli.ucarp.arguments import POLICY_HELP, read_policy
from deap_transfer.io.files import write_atomically

_FORM = typer.Option(
    "--format",
    case_sensitive=False,
    help="Infix to read, a function that needs no library, or DEAP's own form.",
    show_default="python for a .py file, else formula",
)


def export(
    policy: Annotated[str, typer.Argument(help=POLICY_HELP)],
    form: Annotated[Literal["formula", "python", "expression"] | None, _FORM] = None,
    out: Annotated[Path | None, typer.Option("--out", "-o", help="Write to this file.")] = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Write a policy as a formula or as stand-alone Python."""
    from deap_transfer import ucarp

    check_output(out, overwrite)
    if as_json and not out:
        refuse_options("form", since="--json prints every format")
    expression = read_policy(policy)
    forms = {
        "formula": ucarp.to_formula(expression),
        "python": ucarp.to_python(expression),
        "expression": expression,
    }
    text = forms[form or ("python" if out and out.suffix == ".py" else "formula")].rstrip()
    if out:
        write_atomically(out, text + "\n")
        note(f"Saved {out}")
    if as_json:
        print_json(forms)
    elif not out:
        say(text)
