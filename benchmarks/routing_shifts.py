"""What training for the makespan gains and costs, beside training for cost.

    python benchmarks/routing_shifts.py [INSTANCE ...]

Every run has the paper's settings. The figures are means on the 500 test days, over 30 seeds.
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
from scipy.stats import mannwhitneyu

from deap_transfer import ucarp
from deap_transfer.cli.common import print_table

SEEDS = 30


def compare(name: str) -> list[list[str]]:
    instance = ucarp.load_instance(name)
    days = ucarp.held_out_samples(instance)

    def trained(**goal: Any) -> list[Any]:
        return [ucarp.train(instance, seed=seed, threads=1, **goal).best for seed in range(SEEDS)]

    def means(policies: list[Any], **goal: Any) -> np.ndarray:
        return ucarp.evaluate(instance, policies, days, threads=1, **goal).mean(axis=1)

    rules, for_cost = list(ucarp.RULES), trained()
    groups = {
        "best rule for the makespan": [rules[means(rules, objective="makespan").argmin()]],
        "trained for cost": for_cost,
        "trained for the makespan": trained(objective="makespan"),
    }
    rows = []
    for label, policies in groups.items():
        makespans = means(policies, objective="makespan")
        is_tested = label == "trained for the makespan"
        p = mannwhitneyu(makespans, means(for_cost, objective="makespan")).pvalue
        figures = (f"{values.mean():,.1f}" for values in (means(policies), makespans))
        rows.append([name, label, *figures, f"{p:.2g}" if is_tested else ""])
    return rows


if __name__ == "__main__":
    names = sys.argv[1:] or ["egl-e1-A", "town"]
    header = ["instance", "policy", "cost", "makespan", "p (rank-sum)"]
    for name in names:
        print_table(header, compare(name), text_columns=2)
