"""`retrain` against a full run from scratch, on a tenth of its budget and on all of it.

    python benchmarks/retraining.py routing      # the judged scenarios; about 80 minutes
    python benchmarks/retraining.py others       # symbolic regression and bin packing
    python benchmarks/retraining.py development  # the only scenarios that settings were chosen on

Each run is added to the results file as it ends, and only missing runs are made. With the file in
benchmarks/results, a command just prints its tables. Use --results to start afresh.
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from deap import gp
from scipy import stats

import deap_transfer as dt
from deap_transfer import binpacking, ucarp
from deap_transfer.cli.common import note, print_table, say
from deap_transfer.io.files import write_atomically
from deap_transfer.kernel import arithmetic_set
from deap_transfer.study.seeding import run_seed

RESULTS = Path(__file__).parent / "results" / "retraining.csv"
COLUMNS = ["scenario", "arm", "run", "test_cost", "evaluations", "seconds"]
BASELINE = "from scratch"
# What each arm starts from, and the share of the baseline's evaluations that it gets.
ARMS = {
    "tenth": ("source", 0.1),
    "full": ("source", 1.0),
    "tenth, no source": (None, 0.1),
    "tenth, useless source": ("useless", 0.1),
    "tenth, unrelated source": ("unrelated", 0.1),
    "full, no source": (None, 1.0),
    "full, useless source": ("useless", 1.0),
}


class Scenario(NamedTuple):
    name: str
    source: Callable[[], dt.Problem]
    target: Callable[[], dt.Problem]
    runs: int
    settings: dt.Settings = dt.Settings()
    unrelated: Callable[[], dt.Problem] | None = None


@cache
def town() -> dt.Problem:
    """A network and an uncertainty that share nothing with the benchmarks."""
    return ucarp.problem("town", 2, demand_sd=0.5, closure_probability=0.05, threads=1)


def fleet_changes(instance: str, fleet: int, runs: int) -> list[Scenario]:
    source, *targets = (
        cache(partial(ucarp.problem, instance, vehicles, threads=1))
        for vehicles in (fleet, fleet - 1, fleet + 1)
    )
    names = (f"{instance} {fleet} to {fleet + change}" for change in (-1, 1))
    pairs = zip(names, targets, strict=True)
    return [Scenario(name, source, target, runs, unrelated=town) for name, target in pairs]


def polynomial(degree: int) -> dt.Problem:
    """x + x^2 + ... up to `degree`: the mean absolute error on 20 points, tested on 200."""
    pset = arithmetic_set("curve", ["x"])

    def error(tree: gp.PrimitiveTree, points: int) -> tuple[float]:
        function, xs = gp.compile(tree, pset), np.linspace(-1, 1, points).tolist()
        misses = (function(x) - sum(x**power for power in range(1, degree + 1)) for x in xs)
        return (sum(map(abs, misses)) / points,)

    train, test = partial(error, points=20), partial(error, points=200)
    return dt.Problem.from_evaluator(pset, train, test=test)


def packing(distribution: str) -> Callable[[], dt.Problem]:
    return cache(partial(binpacking.problem, distribution, items=500, threads=1))


SUITES = {
    "routing": [
        *fleet_changes("gdb2", 6, 20),
        *fleet_changes("gdb21", 6, 20),
        *fleet_changes("gdb8", 10, 20),
        *fleet_changes("val10C", 5, 10),
    ],
    "others": [
        Scenario(
            "polynomial 4 to 5",
            cache(partial(polynomial, 4)),
            cache(partial(polynomial, 5)),
            10,
            dt.Settings(population=256, generations=25, samples=1),
        ),
        Scenario(
            "UBP(30,4,20) to (30,4,25)",
            packing("ubp:30,4,20"),
            packing("ubp:30,4,25"),
            10,
            dt.Settings(population=256, generations=20),
        ),
    ],
    "development": [
        *fleet_changes("gdb1", 5, 16),
        *fleet_changes("gdb23", 10, 8),
        *fleet_changes("val9C", 5, 8),
    ],
}


def useless_archive(problem: dt.Problem, seed: int) -> dt.Archive:
    """A short run that was selected for the highest cost."""
    contrary = dt.Problem(problem.pset, lambda *sample: -problem.costs(*sample))
    return dt.train(contrary, population=200, generations=8, samples=1, seed=seed).archive


def source_archive(
    kind: str, source: Callable[[], dt.Problem], settings: dt.Settings, seed: int
) -> dt.Archive:
    problem = replace(source(), test_costs=None)
    if kind == "useless":
        return useless_archive(problem, seed)
    return dt.train(problem, settings, seed=seed).archive


def missing_runs(
    scenarios: list[Scenario], arms: list[str], done: set[tuple[str, str, int]]
) -> Iterator[list[object]]:
    for run in range(max(scenario.runs for scenario in scenarios)):
        archive = cache(partial(source_archive, seed=run_seed(0, run, 1)))
        for name, source, target, runs, settings, unrelated in scenarios:
            for arm in arms:
                if run >= runs or (name, arm, run) in done:
                    continue
                learn = partial(dt.train, settings=settings)
                if arm != BASELINE:
                    kind, share = ARMS[arm]
                    budget = share * settings.population * settings.generations * settings.samples
                    if (origin := unrelated if kind == "unrelated" else source) is None:
                        continue
                    inherited = kind and archive(kind, origin, settings)
                    learn = partial(dt.retrain, source=inherited, budget=round(budget))
                problem, start = target(), time.process_time()
                result = learn(replace(problem, test_costs=None), seed=run_seed(0, run, 0), keep=1)
                seconds = round(time.process_time() - start, 2)
                cost = problem.test_costs([result.best]).item()
                yield [name, arm, run, cost, result.logbook[-1]["evaluations"], seconds]


def excess(costs: pd.DataFrame, arm: str, reference: str) -> pd.Series:
    """Each run's cost over the paired reference run's, in per cent of the reference's mean."""
    pairs = costs[[arm, reference]].dropna()
    return 100 * (pairs[arm] - pairs[reference]) / pairs[reference].mean()


def compare(results: pd.DataFrame, arm: str, reference: str) -> None:
    rows, differences = [], []
    for name, runs in results.groupby("scenario", sort=False):
        costs = runs.pivot(index="run", columns="arm", values="test_cost")
        if arm not in costs or reference not in costs:
            continue
        if len(gaps := excess(costs, arm, reference)) < 2:
            continue
        differences.append(gaps)
        margin = stats.t.ppf(0.975, len(gaps) - 1) * gaps.sem()
        paired, seconds = costs.loc[gaps.index], runs.groupby("arm")["seconds"].mean()
        rows.append(
            [
                name,
                len(gaps),
                f"{paired[reference].mean():.4g}",
                f"{paired[arm].mean():.4g}",
                f"{gaps.mean():+.2f} ± {margin:.2f}",
                f"{stats.wilcoxon(gaps).pvalue:.3f}" if gaps.any() else "1",
                f"{seconds[arm]:.1f} / {seconds[reference]:.1f}",
            ]
        )
    if rows:
        say(f"\n'{arm}' against '{reference}'")
        print_table(["scenario", "runs", "its cost", "ours", "% (95%)", "p", "CPU s"], rows)
        # Scenarios share seeds and sources, so the interval is over run numbers.
        table = pd.concat(differences, axis=1)
        weighted = (table - table.mean()).div(table.count()).sum(axis=1) / len(differences)
        margin = stats.t.ppf(0.975, len(table) - 1) * weighted.std() * len(table) ** 0.5
        say(f"mean over the scenarios: {table.mean().mean():+.2f} ± {margin:.2f} %")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("--arm", action="append", choices=[BASELINE, *ARMS], help="run only these")
    parser.add_argument("--results", type=Path, default=RESULTS)
    parser.add_argument("--report", action="store_true", help="run nothing; print what there is")
    arguments = parser.parse_args()

    scenarios, file = SUITES[arguments.suite], arguments.results
    rows = pd.read_csv(file).to_numpy().tolist() if file.exists() else []
    arms = [] if arguments.report else arguments.arm or [BASELINE, *ARMS]
    for row in missing_runs(scenarios, arms, {tuple(row[:3]) for row in rows}):
        note(", ".join(map(str, row)))
        rows.append(row)
        write_atomically(file, pd.DataFrame(rows, columns=COLUMNS).to_csv(index=False))

    table = pd.DataFrame(rows, columns=COLUMNS)
    results = pd.concat([table[table["scenario"] == scenario.name] for scenario in scenarios])
    for arm in ARMS:
        compare(results, arm, BASELINE)
    for arm, (kind, _) in ARMS.items():
        if kind:
            compare(results, arm, f"{arm.partition(',')[0]}, no source")


if __name__ == "__main__":
    main()
