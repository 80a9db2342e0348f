"""What training for the makespan gains and costs, beside training for cost.

    python benchmarks/routing_shifts.py [INSTANCE ...]

Every run has the paper's settings. The figures are means on the 500 test days, over 30 seeds.
"""

from __future__ import annotations

import sys
from functools import partial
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

    def row(label: str, policies: list[Any], p: str = "") -> list[str]:
        cost, makespan = means(policies).mean(), makespans(policies).mean()
        return [name, label, f"{cost:,.1f}", f"{makespan:,.1f}", p]

    makespans, rules = partial(means, objective="makespan"), list(ucarp.RULES)
    for_cost, for_makespan = trained(), trained(objective="makespan")
    p = mannwhitneyu(makespans(for_makespan), makespans(for_cost)).pvalue
    return [
        row("best rule for the makespan", [rules[makespans(rules).argmin()]]),
        row("trained for cost", for_cost),
        row("trained for the makespan", for_makespan, f"{p:.2g}"),
    ]


if __name__ == "__main__":
    names = sys.argv[1:] or ["egl-e1-A", "town"]
    header = ["instance", "policy", "cost", "makespan", "p (rank-sum)"]
    for name in names:
        print_table(header, compare(name), text_columns=2)
