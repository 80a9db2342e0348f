"""``ucarp evaluate``."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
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
    FIXED_PLAN,
    INSTANCE_HELP,
    POLICY_HELP,
    UNCERTAINTY,
    CapacityOption,
    DepotOption,
    FleetOption,
    OvertimeOption,
    PerLengthOption,
    ShiftOption,
    counted,
    described,
    policy_on,
)
from deap_transfer.cli.ucarp.train import read_network, refuse_sampling_beside
from deap_transfer.errors import require_count

if TYPE_CHECKING:
    from deap_transfer.ucarp import Instance, Plan, Samples
    from deap_transfer.ucarp.model.objective import Objective, Outcomes

# A simulation takes about tasks x tasks steps, and this many take a second or two.
_STEPS_PER_BATCH = 10**9
_MOST_TASKS_TO_PLAN = 250  # unasked, since it takes some seconds
_LONGEST_LABEL = 48
_ROUTES = "Routes"

_INSTANCE = typer.Argument(help=f"{INSTANCE_HELP} Or a run's folder, for its network and fleet.")
_POLICIES = typer.Argument(
    help=f"{POLICY_HELP} Or {FIXED_PLAN}, which PyVRP makes. By default the rules and, up to "
    f"{_MOST_TASKS_TO_PLAN} tasks, the fixed plan. A run's own policy is added.",
    show_default=False,
)
_SAMPLES = typer.Option(
    help="How many days to draw.", show_default="500", rich_help_panel=UNCERTAINTY
)
_SEED = typer.Option(
    help="Draw other days.", show_default="training's test samples", rich_help_panel=UNCERTAINTY
)
_DAYS = typer.Option(help="Score on recorded days (CSV) instead.", rich_help_panel=UNCERTAINTY)
_ROUTES_FILE = typer.Option(help="Write them as .csv, .json or .geojson.", rich_help_panel=_ROUTES)
_PLOT = typer.Option(help="Draw them as .png, .svg or .pdf.", rich_help_panel=_ROUTES)
_ROUTES_OF = typer.Option(
    help="Whose routes: a policy.", show_default="the first one named", rich_help_panel=_ROUTES
)
_DAY = typer.Option(help="On which of the days, from 1.", rich_help_panel=_ROUTES)


def evaluate(
    instance: Annotated[str, _INSTANCE],
    policies: Annotated[list[str] | None, _POLICIES] = None,
    vehicles: FleetOption = None,
    depot: DepotOption = None,
    capacity: CapacityOption = None,
    demand_per_length: PerLengthOption = None,
    samples: Annotated[int | None, _SAMPLES] = None,
    seed: Annotated[int | None, _SEED] = None,
    demand_sd: Annotated[float | None, DEMAND_SD] = None,
    cost_sd: Annotated[float | None, COST_SD] = None,
    closure_probability: Annotated[float | None, CLOSURES] = None,
    days: Annotated[Path | None, _DAYS] = None,
    shift: ShiftOption = None,
    overtime_price: OvertimeOption = None,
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
    from deap_transfer.ucarp.formats.route_files import require_route_file
    from deap_transfer.ucarp.model.objective import Objective
    from deap_transfer.ucarp.training import TEST_SAMPLES, held_out_samples, split_days

    check_output(routes, overwrite)
    check_output(plot, overwrite, FIGURE_SUFFIXES)
    if not (routes or plot):
        refuse_options("day", "routes_of", since="it chooses what --routes or --plot shows")
    refuse_sampling_beside(days, "samples", "seed")
    is_sampled = {samples, seed, demand_sd, cost_sd, closure_probability} != {None}
    network, run = read_network(
        instance,
        depot=depot,
        capacity=capacity,
        vehicles=vehicles,
        demand_per_length=demand_per_length,
    )
    if routes:
        require_route_file(network, routes)
    if run:
        shift = run.shift if shift is None else shift
        overtime_price = run.overtime_price if overtime_price is None else overtime_price
    goal = Objective("cost", shift, overtime_price)
    baselines = [*ucarp.RULES, *[FIXED_PLAN] * (network.n_tasks <= _MOST_TASKS_TO_PLAN)]
    labels = policies or [*([instance] if run else []), *baselines]
    has_own = run and run.folder.policy.exists()
    if has_own and Path(instance) not in map(Path, labels):
        labels = [*labels, instance]
    driver = routes_of or (instance if has_own else labels[0])
    network = network.with_uncertainty(
        demand_sd=demand_sd, cost_sd=cost_sd, closure_probability=closure_probability
    )
    saved = run.saved_days(network) if run and not (days or is_sampled) else None
    if days:
        drawn, recorded = ucarp.read_days(days, network), True
    elif saved is not None:
        drawn, recorded = split_days(saved)[1], True
    else:
        count, recorded = TEST_SAMPLES if samples is None else samples, False
        drawn = held_out_samples(network, count) if seed is None else network.sample(count, seed)
    require_count("--day", day, most=len(drawn))
    aims = {"days": saved, "shift": shift, "overtime_price": overtime_price, "threads": threads}
    read = {label: policy_on(network, label, **aims) for label in dict.fromkeys([*labels, driver])}
    expressions = [read[label] for label in labels]

    outcomes = _outcomes(network, expressions, drawn, threads, shift)
    about = {"policy": driver, "day": day}
    shown = {"routes": about} if routes or plot else {}
    _report(network, labels, expressions, outcomes, goal, recorded, shown if as_json else None)
    if shown:
        _save_routes(network, read[driver], drawn[day - 1 : day], about, routes, plot)


def _outcomes(
    instance: Instance,
    policies: Sequence[str | Plan],
    days: Samples,
    threads: int | None,
    shift: float | None,
) -> Outcomes:
    """Evaluate a large network in batches, to show progress."""
    from deap_transfer.ucarp.simulation.evaluation import Outcomes, outcomes_of

    simulate = partial(outcomes_of, instance, policies, threads=threads, shift=shift)
    size = max(4, _STEPS_PER_BATCH // (instance.n_tasks**2 * len(policies)))
    if size >= len(days):
        return simulate(days)
    batches = []
    with progress("day", len(days)) as advance:
        for start in range(0, len(days), size):
            batches.append(simulate(days[start : start + size]))
            advance(done=min(start + size, len(days)))
    return Outcomes(*np.concatenate(batches, axis=2))


def _report(
    instance: Instance,
    labels: Sequence[str],
    expressions: Sequence[str | Plan],
    outcomes: Outcomes,
    goal: Objective,
    recorded: bool,
    more_json: dict[str, Any] | None,
) -> None:
    results: list[dict[str, Any]] = [
        {
            "policy": label,
            "expression": getattr(expression, "tree", expression),
            "mean": row.mean(),
            "sd": row.std(ddof=1) if len(row) > 1 else 0.0,
            "min": row.min(),
            "max": row.max(),
            "costs": row,
        }
        for label, expression, row in zip(labels, expressions, outcomes.cost, strict=True)
    ]
    means = {"makespan": outcomes.makespan}
    if goal.shift:
        means |= {"overtime": outcomes.overtime, "cost_with_overtime": goal.of(outcomes)}
    for index, result in enumerate(results):
        result |= {name: values[index].mean() for name, values in means.items()}
        result["makespans"] = outcomes.makespan[index]
    days = outcomes.cost.shape[1]
    if more_json is not None:
        about = {"instance": instance.name, "vehicles": instance.vehicles, "samples": days}
        about |= {"shift": goal.shift} if goal.shift else {}
        print_json(about | {"policies": results} | more_json)
        return
    say(f"{instance.name}, {counted(instance.vehicles, 'vehicle')}, {counted(days, 'day')}")
    say(f"{described(instance, recorded)}\n")
    keys = ("mean", "sd", "min", "max", *means)
    rows = (
        (_shortened(each["policy"]), *(f"{each[key]:,.2f}" for key in keys)) for each in results
    )
    more = [name.replace("_", " ").capitalize() for name in means]
    print_table(["Policy", "Mean cost", "SD", "Least", "Most", *more], rows)


def _shortened(label: str) -> str:
    half = _LONGEST_LABEL // 2
    return label if len(label) <= _LONGEST_LABEL + 3 else f"{label[:half]}...{label[-half:]}"


def _save_routes(
    instance: Instance,
    policy: str | Plan,
    day: Samples,
    about: dict[str, Any],
    file: Path | None,
    plot: Path | None,
) -> None:
    from deap_transfer import ucarp

    caption = f"{_shortened(about['policy'])} on day {about['day']}"
    routes = ucarp.simulate(instance, policy, day)
    if file:
        ucarp.write_routes(routes, file, **about)
        note(f"Saved {file}: the routes of {caption}")
    if plot:
        from deap_transfer.plotting import plot_routes

        ax = plot_routes(instance, routes)
        ax.set_title(f"{ax.get_title()}\n{printable(caption)}", parse_math=False)
        save_figure(ax, plot)
        note(f"Saved {plot}: the routes of {caption}")
