"""How much training a method saves, against the baseline's final result."""

from __future__ import annotations

import math

import numpy as np
import pandas as pd

from deap_transfer.study.statistics import ALPHA, TESTS, is_ahead, mean_interval, runs_needed

GENERATIONS_IN_A_ROW = 3
_CELL = ["group", "scenario", "method"]
_IN_GENERATIONS = ["similar_from", "generations_saved"]
_IN_SIMULATIONS = ["goal", "simulations", "simulations_saved", "runs_reaching_goal"]


def curves(generations: pd.DataFrame, column: str) -> pd.DataFrame:
    """Return one cell's values as ``[run, generation]``. A run that ends early stays as it was."""
    table = generations.pivot(index="run", columns="generation", values=column)
    last = generations.groupby("run")["generation"].max().to_numpy()
    held = np.minimum(np.arange(table.shape[1]), last[:, None])
    return pd.DataFrame(np.take_along_axis(table.to_numpy(float), held, axis=1), table.index)


def mean_curves(generations: pd.DataFrame) -> pd.DataFrame:
    """Return the table `Results.curves`."""
    rows = []
    for place, cell in generations[generations["complete"]].groupby(_CELL, sort=False):
        costs, spent = curves(cell, "test"), curves(cell, "evaluations").mean()
        rows += [(*place, g, spent[g], *mean_interval(costs[g])) for g in costs]
    return pd.DataFrame(rows, columns=[*_CELL, "generation", "evaluations", "mean", "low", "high"])


def measure_effort(generations: pd.DataFrame, baseline: str, test: str) -> pd.DataFrame:
    """Return the table `Results.effort`. The goal is the baseline's mean final test cost."""
    rows = []
    complete = generations[generations["complete"]]
    for place, scenario in complete.groupby(["group", "scenario"], sort=False):
        plain = scenario[scenario["method"] == baseline]
        if plain.empty or not plain["generation"].any():
            continue
        plain_costs, plain_spent = curves(plain, "test"), curves(plain, "evaluations")
        for method, cell in scenario.groupby("method", sort=False):
            costs, final = curves(cell, "test").align(plain_costs.iloc[:, -1], "inner", axis=0)
            if costs.empty:
                continue
            goal, last = final.mean(skipna=False), costs.iloc[:, -1]
            meeting = [g for g in costs if (costs[g] - final).mean(skipna=False) <= 0]
            spent = curves(cell, "evaluations").loc[costs.index]
            needed = spent[meeting[0]].mean() if meeting else math.nan
            budget = plain_spent.loc[costs.index].iloc[:, -1].mean()
            similar = similar_from(costs.to_numpy(), final.to_numpy(), test)
            if len(costs) < runs_needed(1, test):  # Then no generation can be found to be worse.
                similar, fewer, saved = None, math.nan, math.nan
            elif last.name not in meeting or _is_worse(last, final, test):
                fewer = saved = 0.0
            else:
                # A test that finds no difference shows little, so the mean must meet the goal too.
                used = math.inf if similar is None else max(similar, meeting[0]) + 1
                fewer = max(0.0, 1 - used / plain_costs.shape[1])
                saved = 1 - needed / budget
            reaching = int((costs <= goal).any(axis=1).sum())
            rows.append((*place, method, len(costs), similar, fewer, goal, needed, saved, reaching))
    columns = [*_CELL, "runs", *_IN_GENERATIONS, *_IN_SIMULATIONS]
    return pd.DataFrame(rows, columns=columns).astype({"similar_from": "Int64"})


def _is_worse(costs: np.ndarray, final: np.ndarray, test: str) -> bool:
    return is_ahead(final, costs, test) and TESTS[test](costs, final) < ALPHA


def similar_from(costs: np.ndarray, final: np.ndarray, test: str) -> int | None:
    """Return the first of three generations in a row not significantly worse than `final`.

    This is the measure of Table V in Ardeh, Mei and Zhang. `costs` is ``[run, generation]``.
    """
    needed, in_a_row = min(GENERATIONS_IN_A_ROW, costs.shape[1]), 0
    for generation, now in enumerate(costs.T):
        in_a_row = 0 if _is_worse(now, final, test) else in_a_row + 1
        if in_a_row == needed:
            return generation + 1 - needed
    return None
