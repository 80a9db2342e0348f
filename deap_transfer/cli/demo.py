"""``demo``: the main job from end to end."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import numpy as np
import typer

from deap_transfer import PPT, Archive, Problem, Settings, train
from deap_transfer.cli.common import (
    JsonOption,
    SeedOption,
    check_output,
    note,
    print_json,
    print_table,
    progress,
    save_figure,
    say,
)
from deap_transfer.cli.ucarp.arguments import (
    INSTANCE_HELP,
    CapacityOption,
    DepotOption,
    ThreadsOption,
    counted,
)
from deap_transfer.errors import InputError, require_count
from deap_transfer.io.files import write_atomically

if TYPE_CHECKING:
    from deap_transfer.ucarp import Instance

_ARCHIVE, _POLICY, _PLOT = "archive.json.gz", "policy.txt", "convergence.png"
_LABELS = {"scratch": "Retrained from scratch", "ppt": "Retrained with PPT"}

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
    """Evolve a routing policy, take a vehicle away, and retrain with and without transfer."""
    from deap_transfer import ucarp

    require_count("--runs", runs)
    require_count("the seed", seed, least=0)
    source_settings = Settings(population=population, elites=min(10, population // 10))
    target_settings = source_settings.replace(generations=generations, keep=1)
    network = ucarp.load_instance(instance, depot=depot, capacity=capacity, vehicles=vehicles)
    before, after = network.vehicles, network.vehicles - 1
    if not after:
        raise InputError("the demo takes a vehicle away, so it needs at least 2; add --vehicles 2")
    folder = out or _new_folder()
    for name in (_ARCHIVE, _POLICY, _PLOT):
        if (folder / name).exists():
            raise InputError(f"this folder already holds {name}; choose another", folder)
        check_output(folder / name, overwrite=False)

    note(f"Training on {network.name} ({network.n_tasks} tasks) with {before} vehicles.")
    with progress("generation", source_settings.generations) as advance:
        source = train(
            ucarp.problem(network, threads=threads),
            source_settings,
            seed=seed,
            on_generation=lambda row: advance(f"best cost {row['best']:.7g}"),
        )
    source.archive.save(folder / _ARCHIVE)
    write_atomically(folder / _POLICY, f"{source.best}\n")

    note(f"Retraining for {after} over {counted(runs, 'seed')}, with and without the archive.")
    target: Any = ucarp.problem(network, after, threads=threads)
    seeds = range(seed + 1, seed + 1 + runs)
    with progress("generations of all runs", len(_LABELS) * runs * generations) as advance:
        curves = _retrain(target, target_settings, Archive.load(folder / _ARCHIVE), seeds, advance)
    rules = dict(zip(ucarp.RULES, target.test_costs(list(ucarp.RULES.values())), strict=True))
    rule = min(rules, key=rules.__getitem__)
    comparison = _Comparison(rule, rules[rule], target.test_costs([source.best])[0], curves)
    _plot(network, comparison, folder / _PLOT)
    (_print_as_json if as_json else _print_as_table)(network, comparison, folder)


def _new_folder() -> Path:
    names = ("demo" if number == 1 else f"demo-{number}" for number in count(1))
    return next(path for name in names if not (path := Path("runs", name)).exists())


def _retrain(
    target: Problem,
    settings: Settings,
    archive: Archive,
    seeds: range,
    advance: Callable[..., None],
) -> dict[str, np.ndarray]:
    assert target.test_costs is not None

    def report(run: str, row: dict[str, Any]) -> None:
        advance(f"{run}, best cost {row['best']:.7g}")

    curves: dict[str, list[np.ndarray]] = {way: [] for way in _LABELS}
    for seed in seeds:
        for way, transfer in (("scratch", None), ("ppt", PPT(archive, seed=seed))):
            hook = partial(report, f"seed {seed}, {way}")
            result = train(target, settings, seed=seed, transfer=transfer, on_generation=hook)
            curves[way].append(target.test_costs(result.champions))
    return {way: np.array(costs) for way, costs in curves.items()}


def _plot(instance: Instance, comparison: _Comparison, path: Path) -> None:
    from deap_transfer.plotting import plot_convergence

    ax = plot_convergence(
        {_LABELS[way]: curves for way, curves in comparison.curves.items()},
        baselines={
            f"Best classic rule ({comparison.rule})": comparison.rule_cost,
            "Old policy, unchanged": comparison.old_policy,
        },
    )
    seeds = counted(len(comparison.curves["ppt"]), "seed")
    title = f"{instance.name}, from {instance.vehicles} vehicles to {instance.vehicles - 1}"
    ax.set_title(title, loc="left", parse_math=False)
    ax.set_ylabel(f"Test cost (mean and range of {seeds})")
    save_figure(ax, path)


def _print_as_table(instance: Instance, comparison: _Comparison, folder: Path) -> None:
    runs, generations = comparison.curves["ppt"].shape
    shown = sorted({0, generations // 4, generations - 1})
    fixed = {
        f"Best classic rule ({comparison.rule})": comparison.rule_cost,
        f"Old policy for {instance.vehicles}, unchanged": comparison.old_policy,
    }
    rows = [[label, *[f"{cost:,.1f}"] * len(shown)] for label, cost in fixed.items()]
    for way, curves in comparison.curves.items():
        rows.append([_LABELS[way], *(_mean_and_sd(curves[:, gen]) for gen in shown)])
    fleet = counted(instance.vehicles - 1, "vehicle")
    say(f"\nTest cost on {instance.name} with {fleet}; lower is better.")
    say(f"Retraining: the mean of {counted(runs, 'seed')}{' (and their SD)' * (runs > 1)}.\n")
    print_table(["Policy", *(f"Generation {gen}" for gen in shown)], rows)
    say(f"\nSaved the archive, the old policy and the plot {folder / _PLOT}")


def _mean_and_sd(costs: np.ndarray) -> str:
    return f"{costs.mean():,.1f}" + (f" ({costs.std(ddof=1):.1f})" if len(costs) > 1 else "")


def _print_as_json(instance: Instance, comparison: _Comparison, folder: Path) -> None:
    print_json(
        {
            "instance": instance.name,
            "source_vehicles": instance.vehicles,
            "target_vehicles": instance.vehicles - 1,
            "best_rule": {"name": comparison.rule, "test_cost": comparison.rule_cost},
            "old_policy": {"test_cost": comparison.old_policy},
            **{way: {"test_costs": curves} for way, curves in comparison.curves.items()},
            "archive": folder / _ARCHIVE,
            "plot": folder / _PLOT,
        }
    )
