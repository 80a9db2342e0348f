"""Cost against generation, for single runs and for a study."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import cycle
from numbers import Real
from typing import Any

import numpy as np
from deap import tools
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from deap_transfer.archive import Archive
from deap_transfer.errors import InputError
from deap_transfer.plotting.axes import axes, open_frame, shown

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
_COLOURS = ("#555555", "#E69F00", "#56B4E9", "#009E73", "#D55E00", "#0072B2", "#CC79A7")
_DASHES = ("-", "--", ":", "-.")
_LEVEL_DASHES = ((0, (6, 3)), (0, (1, 2)), (0, (6, 2, 1, 2)), (0, (3, 5)), (0, (14, 2)))
_RANGE_FOR_A_LOG_SCALE = 30
_MOST_NAMES_INSIDE = 5  # a longer legend would hide the curves


def plot_convergence(
    runs: Any, ax: Axes | None = None, *, baselines: Mapping[str, float] | None = None
) -> Axes:
    """Plot each generation's best cost.

    Parameters
    ----------
    runs
        A run, a list of runs, or a mapping from labels to either. A run is a result of `train`, a
        logbook with a ``best`` or ``min`` column, an archive, or a sequence of costs. Several runs
        are drawn as their mean, in a band from the least to the greatest.
    baselines
        Costs to mark with level lines, by label.
    """
    ax = axes(ax, 7.5, 4.2)
    labelled = runs if isinstance(runs, Mapping) else {"": runs}
    legend = {}
    for label, group in labelled.items():
        curves = _curves(group)
        first = group.generations[0].number if isinstance(group, Archive) else 0
        generations = first + np.arange(curves.shape[1])
        [line] = ax.plot(generations, curves.mean(axis=0), lw=2, marker="o", ms=5, markevery=[0])
        if len(curves) > 1:
            low, high = curves.min(axis=0), curves.max(axis=0)
            ax.fill_between(generations, low, high, color=line.get_color(), alpha=0.15, lw=0)
        if label != "":
            legend[label] = line
    for (label, cost), style in zip((baselines or {}).items(), cycle(_LEVEL_DASHES)):
        legend[label] = ax.axhline(cost, color="0.35", ls=style, lw=1.2)
    measure = "Best fitness" if isinstance(runs, Archive) else "Best cost in training"
    return _label(ax, "Generation", measure, legend, beside=len(legend) > _MOST_NAMES_INSIDE)


def plot_study(results: Any, ax: Axes | None = None, *, scenario: str | None = None) -> Axes:
    """Plot each method's mean test cost in a study's `Results`, with its 95% confidence band.

    The scenario is the first by default. The x axis counts generations or, if those cost the
    methods different amounts, evaluations. Level lines mark the unchanged old solution and the
    fixed rules. The legend stands to the right of the axes.
    """
    scenario = results.scenarios[0] if scenario is None else scenario
    rows = results.curves[results.curves["scenario"] == scenario]
    if rows.empty:
        raise InputError(f"the study has no complete run on a scenario called {scenario!r}")
    ax = axes(ax, 8, 4.2)
    equal_effort = rows.groupby("generation")["evaluations"].nunique().max() == 1
    legend = {}
    for method, curve in rows.groupby("method", sort=False):
        x = curve["generation" if equal_effort else "evaluations"]
        dash, index = divmod(results.methods.index(method), len(_COLOURS))
        colour, marker = _COLOURS[index], "o" if len(curve) == 1 else None
        ax.fill_between(x, curve["low"], curve["high"], color=colour, alpha=0.15, linewidth=0)
        style = _DASHES[dash % len(_DASHES)]
        [legend[method]] = ax.plot(x, curve["mean"], color=colour, ls=style, marker=marker)
    if 0 < rows["mean"].min() < rows["mean"].max() / _RANGE_FOR_A_LOG_SCALE:
        ax.set_yscale("log")
        ax.set_ylim(bottom=rows["mean"].min() / 2)
    fixed = results.fixed[results.fixed["scenario"] == scenario].groupby("method", sort=False)
    bottom, top = ax.get_ylim()
    for (name, cost), dashes in zip(fixed["cost"].mean().items(), cycle(_LEVEL_DASHES)):
        # A rule that is far off would flatten the curves.
        near = abs(cost - (top + bottom) / 2) < 1.5 * (top - bottom)
        line = ax.axhline(cost if near else np.nan, color="black", ls=dashes, lw=1)
        legend[name if near else f"{name}: {cost:.4g}, off the scale"] = line
    ax.set_title(shown(scenario), parse_math=False)
    x_label = "Generation" if equal_effort else "Evaluations"
    return _label(ax, x_label, "Test cost", legend, beside=True)


def _label(ax: Axes, x: str, y: str, lines: Mapping[Any, Any], *, beside: bool) -> Axes:
    if lines:
        place: Any = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if beside else {}
        # Names are set afterwards, or Matplotlib would hide "_a" and read "$a$" as mathematics.
        legend = ax.legend(lines.values(), ["name"] * len(lines), edgecolor="none", **place)
        legend.set_in_layout(beside)
        for text, name in zip(legend.get_texts(), lines, strict=True):
            text.set(text=shown(name), parse_math=False)
    ax.set(xlabel=x, ylabel=y)
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    return open_frame(ax)


def _curves(runs: Any) -> np.ndarray:
    """Return ``[run, generation]``, as far as all the runs go."""
    if isinstance(runs, Archive):
        runs = [(*each.at_rank(0).fitness, np.nan)[0] for each in runs.generations]
    logbook = getattr(runs, "logbook", runs)
    if not len(logbook):
        raise InputError("there is no generation to plot")
    if isinstance(logbook, tools.Logbook) or isinstance(logbook[0], Mapping):
        column = next((name for name in ("best", "min") if name in logbook[0]), None)
        if column is None:
            raise InputError("the logbook has no column 'best' or 'min'; pass the costs instead")
        return np.array([[row[column] for row in logbook]], float)
    if isinstance(runs[0], Real):
        return np.array([runs], float)
    curves = [curve for run in runs for curve in _curves(run)]
    return np.array([curve[: min(map(len, curves))] for curve in curves])
