"""A study's figures, and its tables as LaTeX."""

from __future__ import annotations

import io
import re
import warnings
from collections.abc import Iterator
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from deap_transfer.plotting import plot_study
from deap_transfer.plotting.labels import shown
from deap_transfer.study import views
from deap_transfer.study.results import Results

_STYLE: Any = {
    "font.size": 10,
    "svg.fonttype": "none",
    "svg.hashsalt": "report",
    "pdf.fonttype": 42,
}
_UNDATED = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None}}
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # or a row's end would take them
    | {character: f"${character}$" for character in "<>|"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
)


def figure(results: Results, scenario: str, suffix: str) -> bytes:
    """Return a scenario's convergence plot as ``"svg"`` or ``"pdf"``, without a title."""
    image = io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        if suffix == "svg":
            warnings.filterwarnings("ignore", "Glyph")  # The browser's fonts draw the text.
        drawing = Figure(figsize=(4.2, 3))
        plot_study(results, drawing.subplots(), scenario=scenario).set_title("")
        drawing.savefig(image, format=suffix, bbox_inches="tight", metadata=_UNDATED[suffix])
    return image.getvalue()


def paper_files(results: Results, focus: str) -> Iterator[tuple[str, str | bytes]]:
    """Yield the name and the content of each figure and table."""
    tables = {"effort": views.effort_saved(results)}
    for measure in views.measures(results):
        tables[measure] = views.means(results, measure)
        tables[f"{measure}-wins"] = views.wins(results, measure, focus)
    for number, scenario in enumerate(results.scenarios, start=1):
        stem = "-".join([str(number), *re.findall("[a-z0-9]+", scenario.lower())])[:50]
        tables[f"scenario-{stem}"] = views.final_costs(results, scenario)
        if scenario in views.evolving(results):
            yield f"scenario-{stem}.pdf", figure(results, scenario, "pdf")
    yield from ((f"{name}.tex", latex(view)) for name, view in tables.items() if view.rows)


def latex(view: views.View) -> str:
    """Return a table as a ``tabular`` for the booktabs package. Its caption is a comment."""

    def cell(entry: views.Entry) -> str:
        text = (
            rf"\textbf{{{_escaped(entry.text)}}}" if entry.tone == "best" else _escaped(entry.text)
        )
        aside = f" ({_escaped(entry.aside)})" if entry.aside else ""
        return text + aside + (f"$^{{{entry.mark}}}$" if entry.mark else "")

    def row(cells: Iterator[str]) -> str:
        return " & ".join(cells) + r" \\"

    lines = [
        f"% {' '.join(view.caption.split())}",
        rf"\begin{{tabular}}{{l{'r' * (len(view.header) - 1)}}}",
        r"\toprule",
        row(map(_escaped, view.header)),
        r"\midrule",
        *(row(map(cell, entries)) for entries in view.rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _escaped(text: str) -> str:
    return re.sub(r"(?<![\w)])-(?=\d)", "$-$", shown(text).translate(_ESCAPES))
