"""``demo``: the main job from end to end."""

from __future__ import annotations

from itertools import count, product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import numpy as np
import typer

from deap_transfer import Archive, Result, Settings
from deap_transfer.cli.common import (
    JsonOption,
    SeedOption,
    ThreadsOption,
    note,
    print_json,
    print_table,
    progress,
    save_figure,
    say,
)
from deap_transfer.cli.runs import command_line, with_progress
from deap_transfer.cli.ucarp.arguments import (
    INSTANCE_HELP,
    CapacityOption,
    DepotOption,
    counted,
)
from deap_transfer.cli.ucarp.train import Routing
from deap_transfer.errors import InputError, require_count
from deap_transfer.runs.folder import RunFolder
from deap_transfer.runs.job import Job
from deap_transfer.runs.run import Run
from deap_transfer.search.retraining.schedule import MIN_BUDGET

if TYPE_CHECKING:
    from deap_transfer.ucarp import Instance

_PLOT = "convergence.png"
_LABELS = {"scratch": "From scratch", "ppt": "With PPT"}
_RETRAIN_SHARE = 4  # retrain gets a quarter of the simulations that the others spend

_VEHICLES = typer.Option(
    "--vehicles", "-v", help="The fleet before it loses one.", show_default="the instance's own"
)
_OUT = typer.Option("--out", "-o", help="A folder for the results.", show_default="new, in runs/")


class _Comparison(NamedTuple):
    """Mean test costs with the smaller fleet."""

    rule: str
    rule_cost: float
    old_policy: float
    curves: dict[str, np.ndarray]  # [seed, generation], of each generation's best in training
    per_generation: int  # simulations
    retrained: np.ndarray  # [seed], by `retrain`
    budget: int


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
    from deap_transfer import ucarp

    require_count("--runs", runs)
    require_count("the seed", seed, least=0)
    source_settings = Settings(population=population, elites=min(10, population // 10))
    target_settings = source_settings.replace(generations=generations, keep=1)
    network = ucarp.load_instance(instance, depot=depot, capacity=capacity, vehicles=vehicles)
    before, after = network.vehicles, network.vehicles - 1
    if not after:
        raise InputError("the demo takes a vehicle away, so it needs at least 2; add --vehicles 2")
    folder = RunFolder(out or _new_folder())
    routing = Routing([instance], [before], depot, capacity)
    routing.threads = threads
    with folder.in_use():
        if taken := [*folder.files(), *folder.path.glob(_PLOT)]:
            raise InputError(f"this folder already holds {taken[0].name}; choose another", out)
        note(f"Training on {network.name} ({network.n_tasks} tasks) with {before} vehicles.")
        source = Run(routing, Job(source_settings, seed))
        old = with_progress(source, source.start, folder)["best"]

    note(f"Retraining for {after} over {counted(runs, 'seed')}, with and without the archive.")
    target = ucarp.problem(network, after, threads=threads)
    seeds = range(seed + 1, seed + 1 + runs)
    comparison = _compare(target, target_settings, Archive.load(folder.archive), old, seeds)
    _plot(network, comparison, folder.path / _PLOT)
    (_print_as_json if as_json else _print_as_table)(network, comparison, folder)


def _new_folder() -> Path:
    names = ("demo" if number == 1 else f"demo-{number}" for number in count(1))
    return next(path for name in names if not (path := Path("runs", name)).exists())


def _compare(
    target: Any, settings: Settings, archive: Archive, old: str, seeds: range
) -> _Comparison:
    from deap_transfer.ucarp import RULES

    per_generation = settings.population * settings.samples
    budget = max(MIN_BUDGET, per_generation * settings.generations // _RETRAIN_SHARE)
    ways: dict[str, Any] = {"scratch": {}, "ppt": {"method": "ppt"}, "retrain": {"budget": budget}}
    results: dict[str, list[Result]] = {way: [] for way in ways}
    with progress("run", len(ways) * len(seeds)) as advance:
        for seed, way in product(seeds, ways):
            results[way].append(Job(settings, seed, **ways[way]).run(target, [archive]))
            advance(f"seed {seed}, {way}, test cost {results[way][-1].test_cost:.7g}")
    curves = {
        way: np.array([target.test_costs(result.champions) for result in results[way]])
        for way in _LABELS
    }
    retrained = np.array([result.test_cost for result in results["retrain"]])
    *costs, old_cost = target.test_costs([*RULES.values(), old])
    cost, rule = min(zip(costs, RULES, strict=True))
    return _Comparison(rule, cost, old_cost, curves, per_generation, retrained, budget)


def _plot(instance: Instance, comparison: _Comparison, path: Path) -> None:
    from deap_transfer.plotting import plot_convergence

    ax = plot_convergence(
        {_LABELS[way]: curves for way, curves in comparison.curves.items()},
        baselines={
            f"Best classic rule ({comparison.rule})": comparison.rule_cost,
            "Old policy, unchanged": comparison.old_policy,
            f"retrain, {comparison.budget:,} simulations": comparison.retrained.mean(),
        },
    )
    seeds = counted(len(comparison.curves["ppt"]), "seed")
    title = f"{instance.name}, from {instance.vehicles} vehicles to {instance.vehicles - 1}"
    ax.set_title(title, loc="left", parse_math=False)
    ax.set_ylabel(f"Test cost (mean and range of {seeds})")
    save_figure(ax, path)


def _print_as_table(instance: Instance, comparison: _Comparison, folder: RunFolder) -> None:
    runs, generations = comparison.curves["ppt"].shape
    rows = [
        [f"Best classic rule ({comparison.rule})", "0", f"{comparison.rule_cost:,.1f}"],
        [f"Old policy for {instance.vehicles}, unchanged", "0", f"{comparison.old_policy:,.1f}"],
    ]
    for (way, curves), gen in product(comparison.curves.items(), sorted({0, generations - 1})):
        spent = f"{(gen + 1) * comparison.per_generation:,}"
        rows.append([f"{_LABELS[way]}, generation {gen}", spent, _mean_and_sd(curves[:, gen])])
    rows.append(["With retrain", f"{comparison.budget:,}", _mean_and_sd(comparison.retrained)])
    fleet = counted(instance.vehicles - 1, "vehicle")
    say(f"\nTest cost on {instance.name} with {fleet}; lower is better.")
    say(f"Retraining: the mean of {counted(runs, 'seed')}{' (and their SD)' * (runs > 1)}.\n")
    print_table(["Policy", "Simulations", "Test cost"], rows)
    say(f"\nSaved the first run and {_PLOT} in {folder.path}. Try:")
    say(f"  {command_line('ucarp', 'retrain', '--from', folder.path, '-v', instance.vehicles + 1)}")


def _mean_and_sd(costs: np.ndarray) -> str:
    return f"{costs.mean():,.1f}" + (f" ({costs.std(ddof=1):.1f})" if len(costs) > 1 else "")


def _print_as_json(instance: Instance, comparison: _Comparison, folder: RunFolder) -> None:
    print_json(
        {
            "instance": instance.name,
            "source_vehicles": instance.vehicles,
            "target_vehicles": instance.vehicles - 1,
            "best_rule": {"name": comparison.rule, "test_cost": comparison.rule_cost},
            "old_policy": {"test_cost": comparison.old_policy},
            **{way: {"test_costs": curves} for way, curves in comparison.curves.items()},
            "retrain": {"budget": comparison.budget, "test_costs": comparison.retrained},
            "archive": folder.archive,
            "folder": folder.path,
            "plot": folder.path / _PLOT,
        }
    )
