"""A new problem gets train, retrain and resume from the run layer, with no edit to the package."""

import json
import operator
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from deap import gp

import deap_transfer as dt
from deap_transfer import cli
from deap_transfer.cli.commands import Commands
from deap_transfer.cli.runs import Retraining, RunOptions, Training, run_and_report
from deap_transfer.runs.domain import Domain
from tests.cli.running import run


@dataclass
class Curve(Domain):
    """Fit ``scale * x ** power`` at the points that a file lists."""

    name = "curve"
    points: Path = Path("points.txt")
    power: int = 2
    scale: float = 1.0

    def save_inputs(self, folder):
        shutil.copy(self.points, folder / "points.txt")

    def problem(self):
        x = np.loadtxt(self.folder.inputs / "points.txt")
        pset = gp.PrimitiveSet("curve", 1)
        for function in (operator.add, operator.mul):
            pset.addPrimitive(function, 2)

        def error(tree):
            return (np.abs(gp.compile(tree, pset)(x) - self.scale * x**self.power).mean(),)

        return dt.Problem.from_evaluator(pset, error, test=error)


def train(curve: Curve, search: Training, options: RunOptions):
    run_and_report(curve, search, options)


def retrain(curve: Curve, search: Retraining, options: RunOptions):
    run_and_report(curve, search, options)


def test_train_resume_and_retrain(monkeypatch):
    commands = Commands()
    commands.add(train, retrain)
    monkeypatch.setattr(cli.app, "registered_groups", [])
    cli.app.add_typer(commands, name="curve")
    Path("points.txt").write_text("1\n2\n3\n")
    small = ("curve", "train", "--power", 3, "--population", 50, "--max-height", 3, "--json")

    whole = run(*small, "--generations", 6).json
    run(*small, "--generations", 2, "--out", "old")
    resumed = run("curve", "train", "--resume", "--out", "old", "--generations", 6, "--json").json
    assert (resumed["best"], resumed["test_cost"]) == (whole["best"], 0)

    new = run("curve", "retrain", "--from", "old", "--scale", 2, "--budget", 1000, "--json").json
    assert (new["old_policy_test_cost"], new["test_cost"]) == ((1 + 8 + 27) / 3, 0)
    assert json.loads(Path(new["folder"], "settings.json").read_text())["power"] == 3
