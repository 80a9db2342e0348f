"""``demo``: the main job from end to end."""

from __future__ import annotations

from itertools import count, product
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from deap_transfer import InputError, Settings
from deap_transfer.cli.common import print_json, print_table, progress, save_figure, say
from deap_transfer.cli.options import JsonOption, SeedOption, ThreadsOption
from deap_transfer.cli.ucarp.arguments import INSTANCE_HELP, CapacityOption, DepotOption
from deap_transfer.runs.domain import counted
from deap_transfer.runs.folder import RunFolder
from deap_transfer.runs.run import command_line

Figures = dict[str, Any]

_PLOT = "convergence.png"
_LABELS = {"scratch": "From scratch", "carryover": "Carried over", "ppt": "With PPT"}
_PLANS = {"fixed_plan": "Fixed plan (PyVRP)", "plan": "Plan (ucarp plan)"}
_MEASURES = ("test_costs", "makespans")

_VEHICLES = typer.Option(
    "--vehicles", "-v", help="The fleet before it loses one.", show_default="the instance's own"
)
_OUT = typer.Option("--out", "-o", help="A folder for the results.", show_default="new, in runs/")


def demo(
    instance: Annotated[str, typer.Option(help=INSTANCE_HELP)] = "town",
    vehicles: Annotated[int | None, _VEHICLES] = None,
    runs: Annotated[int, typer.Option(help="Seeds for each way of retraining.")] = 5,
    generations: Annotated[int, typer.Option(help="Of each retraining.")] = 20,
    population: Annotated[int, typer.Option(help="Trees in a generation.")] = Settings.population,
    seed: SeedOption = 0,
    out: Annotated[Path | None, _OUT] = None,
    depot: DepotOption = None,
    capacity: CapacityOption = None,
    threads: ThreadsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Evolve a routing policy, take a vehicle away, and compare the ways to go on."""
    from deap_transfer.ucarp.demo import run_demo
    from deap_transfer.ucarp.domain import Routing

    out = out or _new_folder()
    if taken := [*RunFolder(out).files(), *out.glob(_PLOT)]:
        raise InputError(f"this folder already holds {taken[0].name}; choose another", out)
    routing = Routing([instance], None if vehicles is None else [vehicles], depot, capacity)
    sizes = {"runs": runs, "generations": generations, "population": population}
    figures = run_demo(routing, out, seed=seed, threads=threads, progress=progress, **sizes)
    figures["plot"] = out / _PLOT
    _plot(figures)
    if as_json:
        print_json(figures)
    else:
        _print_table(figures, per_generation=population * Settings.samples)


def _new_folder() -> Path:
    names = ("demo" if number == 1 else f"demo-{number}" for number in count(1))
    return next(path for name in names if not (path := Path("runs", name)).exists())


def _single_policies(figures: Figures) -> dict[str, Figures]:
    """Those that are not repeated over seeds, by their labels."""
    rule = f"Best classic rule ({figures['best_rule']['name']})"
    labels = {"best_rule": rule, "old_policy": "Old policy, unchanged", **_PLANS}
    return {label: figures[name] for name, label in labels.items() if name in figures}


def _plot(figures: Figures) -> None:
    from deap_transfer.plotting import plot_convergence

    budget, costs = figures["retrain"]["budget"], figures["retrain"]["test_costs"]
    lines = {label: each["test_cost"] for label, each in _single_policies(figures).items()}
    lines[f"retrain, {budget:,} simulations"] = costs.mean()
    curves = {label: figures[way]["test_costs"] for way, label in _LABELS.items()}
    ax = plot_convergence(curves, baselines=lines)
    title = "{instance}, from {source_vehicles} vehicles to {target_vehicles}".format(**figures)
    ax.set_title(title, loc="left", parse_math=False)
    ax.set_ylabel(f"Test cost (mean and range of {counted(len(costs), 'seed')})")
    save_figure(ax, figures["plot"])


def _print_table(figures: Figures, per_generation: int) -> None:
    runs, generations = figures["ppt"]["test_costs"].shape
    rows = [
        [label, "", f"{each['test_cost']:,.1f}", f"{each['makespan']:,.1f}"]
        for label, each in _single_policies(figures).items()
    ]
    for way, gen in product(_LABELS, sorted({0, generations - 1})):
        cells = (_mean_and_sd(figures[way][name][:, gen]) for name in _MEASURES)
        spent = (gen + 1) * per_generation
        rows.append([f"{_LABELS[way]}, generation {gen}", f"{spent:,}", *cells])
    cells = (_mean_and_sd(figures["retrain"][name]) for name in _MEASURES)
    rows.append(["With retrain", f"{figures['retrain']['budget']:,}", *cells])
    fleet, folder = figures["target_vehicles"], figures["folder"]
    say(f"\nTest cost on {figures['instance']} with {counted(fleet, 'vehicle')}; lower is better.")
    say(f"Retraining: the mean of {counted(runs, 'seed')}{' (and their SD)' * (runs > 1)}.\n")
    print_table(["Policy", "Simulations", "Test cost", "Makespan"], rows)
    say(f"\nSaved the first run and {_PLOT} in {folder}. To retrain it yourself:")
    say(f"  {command_line('ucarp', 'retrain', '--from', folder, '-v', fleet)}")


def _mean_and_sd(costs: np.ndarray) -> str:
    return f"{costs.mean():,.1f}" + (f" ({costs.std(ddof=1):.1f})" if len(costs) > 1 else "")
