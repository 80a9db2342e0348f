"""What pruning saves and costs on the judged routing scenarios, and how true `Result.gain` is.

    python benchmarks/retraining_final.py    # about 2 minutes without the stored runs

The runs are those of benchmarks/retraining.py: the source's `train`, and `retrain` on a tenth of
the budget. Each is added to the results file as it ends. Use --results to start afresh.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
from retraining import RESULTS, SUITES

import deap_transfer as dt
from deap_transfer.cli.common import note, print_table, say
from deap_transfer.io.files import write_atomically
from deap_transfer.study.plan import run_seed


def pruning(problem: dt.Problem, whole: Any, pruned: Any) -> dict[str, float]:
    before, after = problem.test_costs([whole, pruned])
    return {"nodes": len(whole), "pruned_nodes": len(pruned), "cost": before, "pruned_cost": after}


def retrained(problem: dt.Problem, archive: dt.Archive, seed: int) -> dict[str, float]:
    winners = []

    class Watched(dt.Problem):
        def prune(self, tree: Any, **options: Any) -> Any:
            winners.append(tree)
            return super().prune(tree, **options)

    result = dt.retrain(Watched(**vars(problem)), archive, seed=seed, keep=1)
    sizes = pruning(problem, winners[0] if winners else result.best, result.best)
    return sizes | {"old_cost": result.old_test_cost} | result.gain._asdict()


def missing_runs(runs: int, done: set[tuple[str, int]]) -> Iterator[dict[str, Any]]:
    for run in range(runs):
        train = cache(lambda source, seed: dt.train(source(), seed=seed))
        for name, source, target, *_ in SUITES["routing"]:
            if (name, run) in done:
                continue
            old, instance = train(source, run_seed(0, run, 1)), name.split()[0]
            if (instance, run) not in done:
                done.add((instance, run))
                row = pruning(source(), old.best, source().prune(old.best))
                yield {"scenario": instance, "run": run, "by": "train"} | row
            row = retrained(target(), old.archive, run_seed(0, run, 0))
            yield {"scenario": name, "run": run, "by": "retrain"} | row


def report(table: pd.DataFrame) -> None:
    rows = []
    for by, runs in table.groupby("by"):
        smaller = 100 * (1 - runs["pruned_nodes"] / runs["nodes"])
        dearer = 100 * (runs["pruned_cost"] / runs["cost"] - 1)
        sizes = [f"{runs[column].mean():.1f}" for column in ("nodes", "pruned_nodes")]
        changes = [f"{smaller.mean():.1f}", f"{dearer.mean():+.3f}", f"{dearer.max():+.3f}"]
        rows.append([by, len(runs), *sizes, *changes])
    print_table(["by", "policies", "nodes", "pruned", "% smaller", "% test cost", "worst"], rows)

    runs = table[table["by"] == "retrain"]
    on_test = runs["old_cost"] - runs["pruned_cost"]
    say(
        f"gain over the old tree: {(100 * runs['mean'] / runs['old_cost']).mean():.2f}% reported, "
        f"{(100 * on_test / runs['old_cost']).mean():.2f}% on the test set, which is within the "
        f"interval in {on_test.between(runs['low'], runs['high']).sum()} of {len(runs)} runs"
    )
    pairs = runs.merge(pd.read_csv(RESULTS).query("arm == 'tenth'"), on=["scenario", "run"])
    change = 100 * (pairs["pruned_cost"] / pairs["test_cost"] - 1)
    say(f"against the runs in {RESULTS.name}: {change.mean():+.2f} ± {2 * change.sem():.2f}% cost")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--results", type=Path, default=RESULTS.with_name("retraining_final.csv"))
    arguments = parser.parse_args()
    file = arguments.results
    rows = pd.read_csv(file).to_dict("records") if file.exists() else []
    for row in missing_runs(arguments.runs, {(row["scenario"], row["run"]) for row in rows}):
        note(f"{row['scenario']}, run {row['run']}")
        rows.append(row)
        write_atomically(file, pd.DataFrame(rows).to_csv(index=False))
    report(pd.DataFrame(rows))


if __name__ == "__main__":
    main()
