"""The report: tidy CSV files and one self-contained HTML page."""

from __future__ import annotations

import base64
import io
import json
import warnings
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

from deap_transfer.io.files import StrPath, write_atomically
from deap_transfer.io.tables import write_table
from deap_transfer.plotting import plot_study
from deap_transfer.study import views
from deap_transfer.study.comparisons import MEASURES
from deap_transfer.study.results import Results
from deap_transfer.study.store import BUNDLE

TABLES = ("runs", "generations", "summary", "comparisons", "win_draw_loss", "effort")
PAGE = "report.html"
FILES = (PAGE, BUNDLE, *(f"{name}.csv" for name in TABLES))


def write_report(results: Results, folder: StrPath, *, focus: str | None = None) -> Path:
    """Write the page, a CSV file for each table and ``results.json.gz``. Return the page's path.

    `focus` names the method whose wins and losses come first: by default, the study's last.
    """
    page = _page(results, views.choose_focus(results, focus))
    for name in TABLES:
        table = getattr(results, name)
        cells = table.astype(object).where(table.notna(), None)
        write_table(Path(folder, f"{name}.csv"), list(table), cells.itertuples(index=False))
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
    evolving = set(results.generations.query("generation > 0")["scenario"])
    measured = set(results.summary["measure"])
    return environment.get_template("report.html.j2").render(
        results=results,
        focus=focus,
        views=views,
        measures={name: title for name, title in MEASURES.items() if name in measured},
        figures={name: _figure(results, name) for name in results.scenarios if name in evolving},
        definition=json.dumps(results.definition, indent=2, ensure_ascii=False),
    )


def _figure(results: Results, scenario: str) -> str:
    """Return a plot as base64 SVG. Inside an image element, nothing in it can act on the page."""
    image = io.BytesIO()
    style: Any = {"svg.fonttype": "none", "svg.hashsalt": "report", "font.size": 9}
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # The browser's fonts draw the text.
        figure = Figure(figsize=(5.2, 3.4), layout="constrained")
        plot_study(results, figure.subplots(), scenario=scenario).set_title("")
        figure.savefig(image, format="svg", metadata=dict.fromkeys(("Date", "Creator")))
    return base64.b64encode(image.getvalue()).decode()
