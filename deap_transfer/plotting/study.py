"""A study's convergence curves."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.ticker import MaxNLocator

from deap_transfer.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from deap_transfer.study import Results

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
_COLOURS = ("#555555", "#E69F00", "#56B4E9", "#009E73", "#D55E00", "#0072B2", "#CC79A7")
_DASHES = ("-", "--", ":", "-.")


def plot_study(results: Results, ax: Axes | None = None, *, scenario: str | None = None) -> Axes:
    """Plot each method's mean test cost on a scenario, with its 95% confidence band.

    The scenario is the first by default. The x axis counts generations or, if those cost the
    methods different amounts, simulations.
    """
    from deap_transfer.study.effort import curves
    from deap_transfer.study.statistics import mean_interval

    scenario = results.scenarios[0] if scenario is None else scenario
    rows = results.generations
    rows = rows[(rows["scenario"] == scenario) & rows["complete"]]
    if rows.empty:
        raise InputError(f"the study has no complete run on a scenario called {scenario!r}")
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(layout="constrained")[1]

    equal_effort = rows.groupby("generation")["evaluations"].nunique().max() == 1
    lines = {}
    for method, cell in rows.groupby("method", sort=False):
        costs = curves(cell, "test").to_numpy()
        mean, low, high = np.transpose([mean_interval(generation) for generation in costs.T])
        x = np.arange(len(mean)) if equal_effort else curves(cell, "evaluations").mean()
        dash, colour = divmod(results.methods.index(method), len(_COLOURS))
        ax.fill_between(x, low, high, color=_COLOURS[colour], alpha=0.15, linewidth=0)
        [lines[method]] = ax.plot(
            x,
            mean,
            color=_COLOURS[colour],
            linestyle=_DASHES[dash % len(_DASHES)],
            marker="o" if len(mean) == 1 else None,
        )
    ax.set(xlabel="Generation" if equal_effort else "Simulations", ylabel="Test cost")
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_title(_shown(scenario), parse_math=False)
    # Names are set afterwards, or Matplotlib would hide "_a" and read "$a$" as mathematics.
    legend = ax.legend(lines.values(), ["name"] * len(lines), frameon=False, loc="upper right")
    legend.set_in_layout(False)
    for text, method in zip(legend.get_texts(), lines, strict=True):
        text.set(text=_shown(method), parse_math=False)
    return ax


def _shown(name: str) -> str:
    return "".join(character if character.isprintable() else " " for character in name)
