"""Cost against generation."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import cycle
from numbers import Real
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from deap import tools
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from deap_transfer.archive import Archive
from deap_transfer.errors import InputError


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
    if ax is None:
        _, ax = plt.subplots(figsize=(7.5, 4.2), layout="constrained")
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
    for (label, cost), style in zip((baselines or {}).items(), cycle(("--", ":", "-."))):
        legend[label] = ax.axhline(cost, color="0.35", ls=style, lw=1.2)
    if legend:
        for text in ax.legend(legend.values(), map(str, legend), edgecolor="none").get_texts():
            text.set_parse_math(False)
    ax.set_xlabel("Generation")
    ax.set_ylabel("Best fitness" if isinstance(runs, Archive) else "Best cost in training")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis="y", alpha=0.25)
    return ax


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
