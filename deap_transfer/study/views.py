"""The report's tables as plain text, for the terminal and the page alike."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import pandas as pd

from deap_transfer.errors import InputError
from deap_transfer.study.comparisons import OUTCOMES
from deap_transfer.study.results import Results

# With fewer pairs, even a clean sweep has p > 0.05.
LEAST_TELLING_RUNS = {"signed-rank": 6, "rank-sum": 4}
NO_VALUE = "-"


class Entry(NamedTuple):
    """A table's cell: its text, a second and lesser text, and "best", "win", "loss" or ""."""

    text: str
    aside: str = ""
    tone: str = ""

    def __str__(self) -> str:
        return f"{self.text} ({self.aside})" if self.aside else self.text


class View(NamedTuple):
    """A table. Its first column holds names."""

    caption: str
    header: list[str]
    rows: list[list[Entry]]


def choose_focus(results: Results, name: str | None) -> str:
    """Return the method whose wins and losses come first: by default, the last in the study."""
    if name is None:
        others = [method for method in results.methods if method != results.baseline]
        return (others or results.methods)[-1]
    if name not in results.methods:
        raise InputError(f"there is no method {name!r}; choose from {', '.join(results.methods)}")
    return name


def caveats(results: Results) -> list[str]:
    """Return what a reader must know before trusting the tables."""
    notes = []
    if results.missing:
        notes.append(
            f"Runs that have failed or are still to do: {results.missing:,}. "
            "Each comparison uses the runs that both methods have."
        )
    least = LEAST_TELLING_RUNS[results.test]
    if (results.comparisons["runs"] < least).any() or (results.effort["runs"] < least).any():
        notes.append(
            f"Some comparisons have fewer than {least} runs, too few for the test to find any "
            "difference: they count as draws, and as similar from generation 0."
        )
    return notes


def means(results: Results, measure: str) -> View:
    table = results.summary[results.summary["measure"] == measure]
    lowest = table.groupby("scenario")["mean"].min()

    def entry(row: Any) -> Entry:
        decimals = _decimals(lowest[row.scenario])
        spread = "" if math.isnan(row.sd) else _number(row.sd, decimals)
        tone = "best" if row.mean == lowest[row.scenario] else ""
        return Entry(_number(row.mean, decimals), spread, tone)

    return _by_scenario("Mean (standard deviation)", table, "method", results.methods, entry)


def wins(results: Results, measure: str, method: str) -> View:
    def own(table: pd.DataFrame) -> pd.DataFrame:
        return table[(table["measure"] == measure) & (table["method"] == method)]

    tallies, tests = own(results.win_draw_loss), own(results.comparisons)
    others = [other for other in results.methods if other != method]

    def row(label: str, part: pd.DataFrame) -> list[Entry]:
        entries = [Entry(label)]
        for other in others:
            counts = part[part["against"] == other].sum(numeric_only=True)
            plain, corrected = (
                "-".join(str(counts[name + suffix]) for name in OUTCOMES.values())
                for suffix in ("", "_holm")
            )
            entries.append(Entry(plain, corrected))
        return entries

    groups = tallies.groupby("group", sort=False)
    rows = [row(name or "No group", part) for name, part in groups if len(groups) > 1]
    if len(tests):
        medians = tests.groupby("against")["a12"].median()
        sizes = (Entry(_number(medians.get(other, math.nan), 2)) for other in others)
        rows += [row("All scenarios", tallies), [Entry("Median A12"), *sizes]]
    caption = f"Wins-draws-losses of {method} (after Holm's correction)"
    return View(caption, ["Against", *others], rows)


def effects(results: Results, measure: str, method: str) -> View:
    table = results.comparisons
    table = table[(table["measure"] == measure) & (table["method"] == method)]

    def entry(row: Any) -> Entry:
        decimals = _decimals(max(abs(row.difference), row.high - row.difference), digits=2)
        difference, low, high = (
            _number(x, decimals, "+") for x in (row.difference, row.low, row.high)
        )
        interval = "" if math.isnan(row.low) else f" [{low}, {high}]"
        tests = f"{row.outcome}; A12 {row.a12:.2f}, p {row.p:.2g}, Holm {row.p_holm:.2g}"
        return Entry(difference + interval, tests, "" if row.outcome == "draw" else row.outcome)

    others = [other for other in results.methods if other != method]
    caption = f"{method} minus each other method: mean difference [95% interval]"
    return _by_scenario(caption, table, "against", others, entry)


def effort_saved(results: Results) -> View:
    rows = []
    for method, part in results.effort.groupby("method", sort=False):
        reached = f"{part['simulations'].notna().sum()} of {len(part)}"
        texts = (
            f"{method} (control)" if method == results.baseline else method,
            f"{part['generations_saved'].mean():.1%}",
            f"{part['simulations_saved'].mean():.1%}",
            reached,
        )
        rows.append([*map(Entry, texts)])
    header = ["Method", "Generations saved", "Simulations saved", "Scenarios with goal met"]
    return View(
        f"Mean over the scenarios, against the final cost of {results.baseline}", header, rows
    )


def effort_in_generations(results: Results) -> View:
    def entry(row: Any) -> Entry:
        if pd.isna(row.similar_from):
            return Entry("never")
        return Entry(str(row.similar_from), f"{row.generations_saved:.0%}")

    caption = "First generation that is statistically similar (share saved)"
    return _by_scenario(caption, results.effort, "method", results.methods, entry)


def effort_in_simulations(results: Results) -> View:
    def entry(row: Any) -> Entry:
        needed = "never" if math.isnan(row.simulations) else f"{row.simulations:,.0f}"
        return Entry(needed, f"{row.runs_reaching_goal} of {row.runs}")

    caption = "Simulations until the mean test cost meets the goal (single runs that ever meet it)"
    return _by_scenario(caption, results.effort, "method", results.methods, entry)


def _by_scenario(
    caption: str, table: pd.DataFrame, column: str, names: list[str], entry: Callable[[Any], Entry]
) -> View:
    rows = []
    for scenario, part in table.groupby("scenario", sort=False):
        entries = {getattr(row, column): entry(row) for row in part.itertuples()}
        least, most = part["runs"].min(), part["runs"].max()
        runs = Entry(str(most) if least == most else f"{least} to {most}")
        rows.append(
            [Entry(scenario), runs, *(entries.get(name, Entry(NO_VALUE)) for name in names)]
        )
    return View(caption, ["Scenario", "Runs", *names], rows)


def _decimals(value: float, digits: int = 4) -> int:
    """How many decimals show `digits` significant digits."""
    if not value or not math.isfinite(value):
        return digits - 1
    return max(0, digits - 1 - math.floor(math.log10(abs(value))))


def _number(value: float, decimals: int, sign: str = "") -> str:
    if math.isnan(value):
        return NO_VALUE
    if abs(value) >= 1e9 or decimals > 8:
        return f"{value:{sign}.3g}"
    return f"{value:{sign}.{decimals}f}"
