"""Which method is better: tests between every two methods, and their tally."""

from __future__ import annotations

from itertools import combinations

import numpy as np
import pandas as pd

from deap_transfer.study.statistics import (
    ALPHA,
    TESTS,
    a12,
    holm,
    is_ahead,
    mean_interval,
    rank_biserial,
)

MEASURES = {
    "first_test": "Generation 0: test cost of the best tree",
    "first_best": "Generation 0: best training cost",
    "first_mean": "Generation 0: mean training cost of the population",
    "final_test": "Final test cost",
}
OUTCOMES = {"win": "wins", "draw": "draws", "loss": "losses"}

_PLACE = ["measure", "group", "scenario", "method"]
_SIZES = ["runs", "difference", "low", "high", "a12", "rank_biserial"]


def _samples(runs: pd.DataFrame) -> dict[tuple[str, str, str], dict[str, pd.Series]]:
    """Each method's values by run number, for each measure, group and scenario."""
    samples: dict[tuple[str, str, str], dict[str, pd.Series]] = {}
    for measure in MEASURES:
        rows = runs[runs["complete"]] if measure == "final_test" else runs
        cells = rows.set_index("run").groupby(["group", "scenario", "method"], sort=False)
        for (group, scenario, method), values in cells[measure]:
            samples.setdefault((measure, group, scenario), {})[method] = values
    return samples


def summarise(runs: pd.DataFrame) -> pd.DataFrame:
    with np.errstate(invalid="ignore", over="ignore"):
        rows = [
            (*place, method, len(values), *mean_interval(values), values.std(skipna=False))
            for place, methods in _samples(runs).items()
            for method, values in methods.items()
        ]
    return pd.DataFrame(rows, columns=[*_PLACE, "runs", "mean", "low", "high", "sd"])


def compare(runs: pd.DataFrame, test: str) -> pd.DataFrame:
    rows = []
    for place, methods in _samples(runs).items():
        for method, against in combinations(methods, 2):
            one, other = methods[method].align(methods[against], join="inner")
            if len(one):
                sizes = *mean_interval(one - other), a12(one, other), rank_biserial(one, other)
                verdict = TESTS[test](one, other), is_ahead(one, other, test)
                rows.append((*place, method, against, len(one), *sizes, *verdict))
    table = pd.DataFrame(rows, columns=[*_PLACE, "against", *_SIZES, "p", "ahead"])
    table["p_holm"] = table.groupby("measure")["p"].transform(holm)

    # Each pair is tested and corrected once, then listed from both sides.
    mirror = table.assign(
        method=table["against"],
        against=table["method"],
        difference=0 - table["difference"],
        low=0 - table["high"],
        high=0 - table["low"],
        a12=1 - table["a12"],
        rank_biserial=0 - table["rank_biserial"],
        ahead=~table["ahead"].astype(bool),
    )
    table = pd.concat([table, mirror]).sort_index(kind="stable").reset_index(drop=True)
    direction = np.where(table.pop("ahead"), "win", "loss")
    for suffix in ("", "_holm"):
        table[f"outcome{suffix}"] = np.where(table[f"p{suffix}"] < ALPHA, direction, "draw")
    return table


def tally(comparisons: pd.DataFrame) -> pd.DataFrame:
    counts = {
        f"{plural}{suffix}": comparisons[f"outcome{suffix}"] == outcome
        for suffix in ("", "_holm")
        for outcome, plural in OUTCOMES.items()
    }
    keys = ["measure", "group", "method", "against"]
    return comparisons[keys].assign(**counts).groupby(keys, sort=False, as_index=False).sum()
