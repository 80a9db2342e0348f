"""``ucarp evaluate``."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import typer

from deap_transfer.cli.commands import FIGURE_SUFFIXES, check_output, refuse_options
from deap_transfer.cli.common import (
    note,
    print_json,
    print_table,
    printable,
    progress,
    save_figure,
    say,
)
from deap_transfer.cli.options import JsonOption, OverwriteOption, ThreadsOption
from deap_transfer.cli.ucarp.arguments import (
    CLOSURES,
    COST_SD,
    DEMAND_SD,
    INSTANCE_HELP,
    NETWORK,
    POLICY_HELP,
    UNCERTAINTY,
    CapacityOption,
    DepotOption,
    counted,
    described,
    read_policy,
)
from deap_transfer.cli.ucarp.train import Routing, refuse_sampling_beside
from deap_transfer.errors import InputError, require_count
from deap_transfer.runs.folder import RunFolder
from deap_transfer.runs.run import domain_in

if TYPE_CHECKING:
    from deap_transfer.ucarp import Instance, Samples

# A simulation takes about tasks x tasks steps, and this many take a second or two.
_STEPS_PER_BATCH = 10**9
_MANY_TASKS = 2_000
_LONGEST_LABEL = 48
_ROUTES = "Routes"

_INSTANCE = typer.Argument(help=f"{INSTANCE_HELP} Or a run's folder, for its network and fleet.")
_POLICIES = typer.Argument(
    help=f"{POLICY_HELP} By default the rules. A run's own policy is added.", show_default=False
)
_VEHICLES = typer.Option(
    "--vehicles", "-v", help="The fleet size.", show_default="its own", rich_help_panel=NETWORK
)
_SAMPLES = typer.Option(
    help="How many days to draw.", show_default="500", rich_help_panel=UNCERTAINTY
)
_SEED = typer.Option(
    help="Draw other days.", show_default="training's test samples", rich_help_panel=UNCERTAINTY
)
_DAYS = typer.Option(help="Score on recorded days (CSV) instead.", rich_help_panel=UNCERTAINTY)
_ROUTES_FILE = typer.Option(help="Write them as .csv or .json.", rich_help_panel=_ROUTES)
_PLOT = typer.Option(help="Draw them as .png, .svg or .pdf.", rich_help_panel=_ROUTES)
_ROUTES_OF = typer.Option(
    help="Whose routes: a policy.", show_default="the first one named", rich_help_panel=_ROUTES
)
_DAY = typer.Option(help="On which of the days, from 1.", rich_help_panel=_ROUTES)


def evaluate(
    instance: Annotated[str, _INSTANCE],
    policies: Annotated[list[str] | None, _POLICIES] = None,
    vehicles: Annotated[int | None, _VEHICLES] = None,
    depot: DepotOption = None,
    capacity: CapacityOption = None,
    samples: Annotated[int | None, _SAMPLES] = None,
    seed: Annotated[int | None, _SEED] = None,
    demand_sd: Annotated[float | None, DEMAND_SD] = None,
    cost_sd: Annotated[float | None, COST_SD] = None,
    closure_probability: Annotated[float | None, CLOSURES] = None,
    days: Annotated[Path | None, _DAYS] = None,
    routes: Annotated[Path | None, _ROUTES_FILE] = None,
    plot: Annotated[Path | None, _PLOT] = None,
    routes_of: Annotated[str | None, _ROUTES_OF] = None,
    day: Annotated[int, _DAY] = 1,
    threads: ThreadsOption = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Score policies on the same days, and write or draw the routes."""
    from deap_transfer import ucarp
    from deap_transfer.ucarp.formats.route_files import ROUTE_SUFFIXES
    from deap_transfer.ucarp.training import TEST_SAMPLES, held_out_samples, split_days

    check_output(routes, overwrite, ROUTE_SUFFIXES)
    check_output(plot, overwrite, FIGURE_SUFFIXES)
    if not (routes or plot):
        refuse_options("day", "routes_of", since="it chooses what --routes or --plot shows")
    refuse_sampling_beside(days, "samples", "seed")
    is_sampled = {samples, seed, demand_sd, cost_sd, closure_probability} != {None}
    folder = RunFolder(Path(instance))
    run = domain_in(folder, Routing) if folder.exists() else None
    labels = policies or [*([instance] if run else []), *ucarp.RULES]
    has_own = run and folder.policy.exists()
    if has_own and folder.path not in map(Path, labels):
        labels = [*labels, instance]
    expressions = [read_policy(label) for label in labels]
    driver = routes_of or (instance if has_own else labels[0])
    driver_expression = read_policy(driver)
    if run:
        network = _network_of_run(run, depot, capacity, vehicles)
    else:
        network = ucarp.load_instance(instance, depot=depot, capacity=capacity, vehicles=vehicles)
    network = network.with_uncertainty(
        demand_sd=demand_sd, cost_sd=cost_sd, closure_probability=closure_probability
    )
    if days:
        drawn, recorded = ucarp.read_days(days, network), True
    elif run and not is_sampled and (saved := run.saved_days(network)) is not None:
        drawn, recorded = split_days(saved)[1], True
    else:
        count, recorded = TEST_SAMPLES if samples is None else samples, False
        drawn = held_out_samples(network, count) if seed is None else network.sample(count, seed)
    require_count("--day", day, most=len(drawn))

    costs = _costs(network, expressions, drawn, threads)
    shown = {"routes": {"policy": driver, "day": day}} if routes or plot else {}
    _report(network, labels, expressions, costs, recorded, shown if as_json else None)
    if shown:
        caption = f"{_shortened(driver)} on day {day}"
        _save_routes(network, driver_expression, drawn[day - 1 : day], caption, routes, plot)


def _network_of_run(
    run: Routing, depot: str | None, capacity: float | None, vehicles: int | None
) -> Instance:
    path = run.folder.path
    if len(run.networks) != 1:
        raise InputError("this run has several instances; name one, and then the run", path)
    if vehicles is None and run.vehicles:
        if len(run.vehicles) > 1:
            raise InputError("this run has several fleet sizes; choose one with --vehicles", path)
        [vehicles] = run.vehicles
    return run.saved_networks(depot=depot, capacity=capacity, vehicles=vehicles)[0]


def _costs(
    instance: Instance, policies: Sequence[str], days: Samples, threads: int | None
) -> np.ndarray:
    """Evaluate a large network in batches, to show progress."""
    from deap_transfer import ucarp

    size = max(4, _STEPS_PER_BATCH // (instance.n_tasks**2 * len(policies)))
    if size >= len(days):
        return ucarp.evaluate(instance, policies, days, threads=threads)
    batches = []
    with progress("day", len(days)) as advance:
        for start in range(0, len(days), size):
            batch = days[start : start + size]
            batches.append(ucarp.evaluate(instance, policies, batch, threads=threads))
            advance(done=start + len(batch))
    return np.hstack(batches)


def _report(
    instance: Instance,
    labels: Sequence[str],
    expressions: Sequence[str],
    costs: np.ndarray,
    recorded: bool,
    more_json: dict[str, Any] | None,
) -> None:
    results: list[dict[str, Any]] = [
        {
            "policy": label,
            "expression": expression,
            "mean": row.mean(),
            "sd": row.std(ddof=1) if len(row) > 1 else 0.0,
            "min": row.min(),
            "max": row.max(),
            "costs": row,
        }
        for label, expression, row in zip(labels, expressions, costs, strict=True)
    ]
    days = costs.shape[1]
    if more_json is not None:
        about = {"instance": instance.name, "vehicles": instance.vehicles, "samples": days}
        print_json(about | {"policies": results} | more_json)
        return
    say(f"{instance.name}, {counted(instance.vehicles, 'vehicle')}, {counted(days, 'day')}")
    say(f"{described(instance, recorded)}\n")
    rows = (
        (_shortened(each["policy"]), *(f"{each[key]:,.2f}" for key in ("mean", "sd", "min", "max")))
        for each in results
    )
    print_table(["Policy", "Mean cost", "SD", "Least", "Most"], rows)


def _shortened(label: str) -> str:
    half = _LONGEST_LABEL // 2
    return label if len(label) <= _LONGEST_LABEL + 3 else f"{label[:half]}...{label[-half:]}"


def _save_routes(
    instance: Instance,
    policy: str,
    day: Samples,
    caption: str,
    file: Path | None,
    plot: Path | None,
) -> None:
    from deap_transfer import ucarp

    if instance.n_tasks > _MANY_TASKS:
        note("Tracing the routes with the plain simulator, which takes minutes at this size.")
    routes = ucarp.simulate(instance, policy, day)
    if file:
        ucarp.write_routes(routes, file)
        note(f"Saved {file}: the routes of {caption}")
    if plot:
        from deap_transfer.plotting import plot_routes

        ax = plot_routes(instance, routes)
        ax.set_title(f"{ax.get_title()}\n{printable(caption)}", parse_math=False)
        save_figure(ax, plot)
        note(f"Saved {plot}: the routes of {caption}")
