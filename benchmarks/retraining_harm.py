"""`retrain` on 25 new rows, beside keeping the old tree and beside retraining with no validation.

    python benchmarks/retraining_harm.py                 # the judged tables; about 3 minutes
    python benchmarks/retraining_harm.py --development   # those that settings were chosen on

The old tree is trained on 200 rows. The new rows are from the same distribution, or from one that
has changed. Errors are on test rows of the new distribution, as a ratio to the old tree's.
"""

from __future__ import annotations

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import stats
from sklearn import datasets
from sklearn.preprocessing import scale

import deap_transfer as dt
from deap_transfer.cli.common import note, print_table
from deap_transfer.kernel import arithmetic_set

SOURCE_ROWS, NEW_ROWS = 200, 25
Table = tuple[np.ndarray, np.ndarray]


def formula(function: Callable[..., np.ndarray], noise: float, rng: np.random.Generator) -> Table:
    table = rng.uniform(-1, 1, (1225, 4))
    return table, scale(function(*table.T)) + rng.normal(0, noise, len(table))


def shuffled(load: Callable[..., Table], rng: np.random.Generator) -> Table:
    table, y = load(return_X_y=True)
    order = rng.permutation(len(y))
    return scale(table[order, :10]), (y if len(set(y)) == 2 else scale(y))[order]


DEVELOPMENT = {
    "a b + c": partial(formula, lambda a, b, c, d: a * b + c, 0.5),
    "sin 3a + b^2": partial(formula, lambda a, b, c, d: np.sin(3 * a) + b**2, 0.2),
}
JUDGED = {
    "diabetes": partial(shuffled, datasets.load_diabetes),
    "cubic": partial(formula, lambda a, b, c, d: a**3 + a**2 + a, 0.3),
    "Friedman": partial(formula, lambda a, b, c, d: 2 * np.sin(np.pi * a * b) + c**2 + d, 0.3),
    "breast cancer": partial(shuffled, datasets.load_breast_cancer),
}


def changes(table: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
    if len(set(y)) == 2:
        return {"none": y, "another rule": (table[:, 1] > table[:, 4]).astype(int)}
    return {"none": y, "a new term": y + scale(table[:, 1]), "scaled and shifted": 1.5 * y + 1}


def errors(draw: Callable[..., Table], seed: int, budget: int) -> dict[str, list[float]]:
    """Return the test errors of the old tree and of `retrain`; if unchanged, also unvalidated."""
    table, y = draw(np.random.default_rng(seed))
    pset = arithmetic_set("model", [f"x{n}" for n in range(table.shape[1])])
    source = dt.Problem.from_data(pset, table[:SOURCE_ROWS], y[:SOURCE_ROWS])
    archive = dt.train(source, population=200, generations=15, seed=seed).archive
    new, test = slice(SOURCE_ROWS, SOURCE_ROWS + NEW_ROWS), slice(SOURCE_ROWS + NEW_ROWS, None)
    found = {}
    for change, wanted in changes(table, y).items():
        problem = partial(
            dt.Problem.from_data, pset, table[new], wanted[new], test=(table[test], wanted[test])
        )
        guarded = dt.retrain(problem(), archive, budget=budget, seed=seed)
        found[change] = [guarded.old_test_cost, guarded.test_cost]
        if change == "none":
            unguarded = dt.retrain(problem(validation=0), archive, budget=budget, seed=seed)
            found[change].append(unguarded.test_cost)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--development", action="store_true")
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--budget", type=int, default=1_500)
    arguments = parser.parse_args()
    rows = []
    for name, draw in (DEVELOPMENT if arguments.development else JUDGED).items():
        runs = [errors(draw, seed, arguments.budget) for seed in range(arguments.runs)]
        for change in runs[0]:
            old, ours, *unguarded = np.transpose([run[change] for run in runs])
            p = stats.wilcoxon(ours, old).pvalue if (ours != old).any() else 1
            ratios = [*(f"{np.mean(each / old):.4g}" for each in (ours, *unguarded)), ""][:2]
            rows.append([name, change, f"{old.mean():.3f}", *ratios, sum(ours == old), f"{p:.4f}"])
            note(", ".join(map(str, rows[-1])))
    print_table(["data", "change", "old", "retrain", "no validation", "kept old", "p"], rows)


if __name__ == "__main__":
    main()
