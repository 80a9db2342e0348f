"""The report: one self-contained HTML page, tidy CSV files, and files for a paper."""

from __future__ import annotations

import base64
import json
from pathlib import Path

import jinja2

from deap_transfer.io.files import StrPath, write_atomically
from deap_transfer.io.tables import write_table
from deap_transfer.study import views
from deap_transfer.study.conclusion import choose_focus, conclude
from deap_transfer.study.paper import figure, paper_files
from deap_transfer.study.results import Results
from deap_transfer.study.store import BUNDLE, FURTHER_TABLES, PAGE, PAPER, TABLES


def write_report(
    results: Results, folder: StrPath, *, focus: str | None = None, paper: bool = False
) -> Path:
    """Write the page, a CSV file for each table and ``results.json.gz``. Return the page's path.

    Parameters
    ----------
    focus
        The method that the report is about. By default it is the one that does best.
    paper
        Also write each figure as PDF and each table as LaTeX, into the subfolder ``paper``.
    """
    focus = choose_focus(results, focus)
    page = _page(results, focus)
    for name in TABLES + FURTHER_TABLES:
        table = getattr(results, name)
        cells = table.astype(object).where(table.notna(), None)
        write_table(Path(folder, f"{name}.csv"), list(table), cells.itertuples(index=False))
    for name, content in paper_files(results, focus) if paper else ():
        write_atomically(Path(folder, PAPER, name), content)
    results.save(Path(folder, BUNDLE))
    write_atomically(Path(folder, PAGE), page)
    return Path(folder, PAGE)


def _page(results: Results, focus: str) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("deap_transfer.study", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    # Inside an image element, nothing in an SVG file can act on the page.
    figures = {
        scenario: base64.b64encode(figure(results, scenario, "svg")).decode()
        for scenario in views.evolving(results)
    }
    return environment.get_template("report.html.j2").render(
        results=results,
        focus=focus,
        conclusion=conclude(results, focus),
        views=views,
        measures=views.measures(results),
        figures=figures,
        definition=json.dumps(results.definition, indent=2, ensure_ascii=False),
    )
