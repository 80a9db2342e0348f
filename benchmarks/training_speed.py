"""The wall time of `train` and `retrain`, as ratios to another checkout.

    git worktree add ../released c5af28f
    python benchmarks/training_speed.py ../released

Each checkout runs in its own process, in turns, with the same seeds. A figure is the least of the
repeats, after a run that loads the compiled code. Use a quiet machine.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from deap_transfer.cli.common import print_table

CASES = [("gdb1", 5), ("val10D", 10)]
TIMED = """
import json, sys, time
import deap_transfer as dt
from deap_transfer import ucarp

instance, fleet, threads = sys.argv[1], *map(int, sys.argv[2:])
before, after = (ucarp.problem(instance, size, threads=threads) for size in (fleet, fleet - 1))
dt.retrain(after, budget=500)
start = time.perf_counter()
old = dt.train(before, seed=1)
middle = time.perf_counter()
new = dt.retrain(after, old.archive, seed=1)
seconds = middle - start, time.perf_counter() - middle
print(json.dumps([seconds, (old.test_cost, new.test_cost)]))
"""


def measure(checkout: Path, *arguments: object) -> list[list[float]]:
    """Return the seconds and the test costs of `train` and `retrain`."""
    command = [sys.executable, "-c", TIMED, *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": str(checkout.resolve())}
    return json.loads(subprocess.check_output(command, env=environment, cwd=tempfile.gettempdir()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checkout", type=Path, help="the folder that holds the other deap_transfer")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    if not (arguments.checkout / "deap_transfer").is_dir():
        parser.error(f"{arguments.checkout} holds no deap_transfer")
    checkouts, rows = (arguments.checkout, Path(__file__).parents[1]), []
    for instance, fleet in CASES:
        for threads in (1, 2):
            turns = [
                [measure(checkout, instance, fleet, threads) for checkout in checkouts]
                for _ in range(arguments.repeats)
            ]
            for name, (times, costs) in zip(("train", "retrain"), np.min(turns, 0).T, strict=True):
                figures = [*times, times[0] / times[1], *costs]
                rows.append([instance, name, threads, *(f"{each:.2f}" for each in figures)])
    headings = ["their s", "our s", "speed-up", "their cost", "our cost"]
    print_table(["instance", "run", "threads", *headings], rows)


if __name__ == "__main__":
    main()
