"""``ucarp export``: a policy as a formula or a function, and a plan for its drivers."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from deap_transfer.cli.commands import check_output, refuse_options
from deap_transfer.cli.common import note, print_json, print_table, say
from deap_transfer.cli.options import JsonOption, OverwriteOption
from deap_transfer.cli.ucarp.arguments import POLICY_HELP
from deap_transfer.errors import InputError
from deap_transfer.io.files import write_atomically
from deap_transfer.io.tables import write_table
from deap_transfer.runs.folder import RunFolder

if TYPE_CHECKING:
    from deap_transfer.ucarp import Plan

_FORMS_BY_SUFFIX = {".py": "python", ".json": "json"}
_FORMS_BY_SUFFIX |= dict.fromkeys((".html", ".csv", ".gpx", ".geojson"), "sheets")
_FORM = typer.Option(
    "--format",
    case_sensitive=False,
    help="A tree as infix to read, as a function that needs no library, or in DEAP's own form. "
    "Or a plan's sheets for its drivers, or its routes as a table of tasks.",
    show_default="python for a .py file, sheets for a plan's folder, else formula",
)
_OUT = typer.Option(
    "--out",
    "-o",
    help="Write to this file. A plan goes to .html with a map for each driver, .txt, .csv, .gpx, "
    ".geojson, or whole to .json.",
)


def export(
    policy: Annotated[str, typer.Argument(help=POLICY_HELP)],
    form: Annotated[
        Literal["formula", "python", "expression", "sheets", "routes"] | None, _FORM
    ] = None,
    out: Annotated[Path | None, _OUT] = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Write a plan for its drivers, or a policy as a formula or as stand-alone Python."""
    from deap_transfer import ucarp
    from deap_transfer.ucarp.comparison import read_policy

    check_output(out, overwrite, (".csv",) if form == "routes" else ())
    if as_json and not out:
        refuse_options("form", since="--json prints every format")
    read, suffix = read_policy(policy), out.suffix.lower() if out else ""
    forms = {
        "formula": ucarp.to_formula(read),
        "python": ucarp.to_python(read),
        "expression": read if isinstance(read, str) else read.tree,
    }
    plan = read if isinstance(read, ucarp.Plan) else None
    is_folder = RunFolder(Path(policy)).exists()
    usual = "sheets" if plan and is_folder and (out or not as_json) else "formula"
    chosen = form or _FORMS_BY_SUFFIX.get(suffix, usual)
    if chosen in ("sheets", "routes"):
        if not (plan and is_folder):
            raise InputError(
                "only the folder of a plan has routes; for a day's, use evaluate --routes"
            )
        _write_plan(policy, plan, chosen, out)
    elif chosen == "json" and out:
        plan.save(out) if plan else write_atomically(out, json.dumps(forms, indent=2) + "\n")
    elif out:
        write_atomically(out, forms[chosen].rstrip() + "\n")
    elif not as_json:
        say(forms[chosen].rstrip())
    if out:
        note(f"Saved {out}")
    if as_json:
        print_json(forms)


def _write_plan(folder: str, plan: Plan, form: str, out: Path | None) -> None:
    from deap_transfer.ucarp.domain import read_network
    from deap_transfer.ucarp.sheets import TASK_COLUMNS, driver_sheets, task_rows

    network, run = read_network(folder)
    sheets = driver_sheets(run.timed(network) if run else network, plan)
    if form == "routes" and out:
        write_table(out, TASK_COLUMNS, task_rows(sheets))
    elif form == "routes":
        print_table(TASK_COLUMNS, task_rows(sheets), text_columns=0)
    elif not out:
        say(sheets)
    elif out.suffix.lower() == ".html":
        from deap_transfer.plotting import save_sheets

        save_sheets(sheets, out)
    else:
        sheets.save(out)
    if out:
        note(sheets.totals)
