"""``ucarp export``."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from deap_transfer.cli.commands import check_output, refuse_options
from deap_transfer.cli.common import note, print_json, print_table, say
from deap_transfer.cli.options import JsonOption, OverwriteOption
from deap_transfer.cli.ucarp.arguments import POLICY_HELP, read_policy
from deap_transfer.cli.ucarp.train import read_network
from deap_transfer.errors import InputError
from deap_transfer.io.files import write_atomically
from deap_transfer.io.tables import write_table
from deap_transfer.runs.folder import RunFolder

if TYPE_CHECKING:
    from deap_transfer.ucarp import Plan

_FORM = typer.Option(
    "--format",
    case_sensitive=False,
    help="Infix to read, a function that needs no library, DEAP's own form, or a plan's routes.",
    show_default="python for a .py file, routes for a plan and a .csv file, else formula",
)


def export(
    policy: Annotated[str, typer.Argument(help=POLICY_HELP)],
    form: Annotated[Literal["formula", "python", "expression", "routes"] | None, _FORM] = None,
    out: Annotated[Path | None, typer.Option("--out", "-o", help="Write to this file.")] = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Write a policy as a formula or as stand-alone Python, or a plan's routes as a table."""
    from deap_transfer import ucarp

    check_output(out, overwrite)
    if as_json and not out:
        refuse_options("form", since="--json prints every format")
    expression = read_policy(policy)
    is_plan, suffix = not isinstance(expression, str), out.suffix.lower() if out else ""
    if form == "routes" or (is_plan and not form and suffix == ".csv"):
        refuse_options("as_json", since="the routes are a table")
        _write_routes(policy, expression, out)
        return
    forms = {
        "formula": ucarp.to_formula(expression),
        "python": ucarp.to_python(expression),
        "expression": expression if isinstance(expression, str) else expression.tree,
    }
    text = forms[form or ("python" if suffix == ".py" else "formula")].rstrip()
    if out:
        write_atomically(out, text + "\n")
        note(f"Saved {out}")
    if as_json:
        print_json(forms)
    elif not out:
        say(text)


def _write_routes(folder: str, plan: str | Plan, out: Path | None) -> None:
    from deap_transfer.ucarp.planning.sheet import HEADER, rows_of

    if isinstance(plan, str) or not RunFolder(Path(folder)).exists():
        raise InputError("only the folder of a plan has routes; for a day's, use evaluate --routes")
    rows = rows_of(plan, read_network(folder)[0])
    if out:
        write_table(out, HEADER, rows)
        note(f"Saved {out}")
    else:
        print_table(HEADER, rows, text_columns=0)
