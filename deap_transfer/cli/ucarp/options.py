"""The options of every command that evolves a policy."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from deap_transfer.cli.common import JsonOption, OverwriteOption, SeedOption
from deap_transfer.cli.ucarp.arguments import (
    CLOSURES,
    COST_SD,
    DEMAND_SD,
    INSTANCE_HELP,
    NETWORK,
    UNCERTAINTY,
    CapacityOption,
    DepotOption,
    ThreadsOption,
)
from deap_transfer.search.settings import Settings

TRANSFER, GP = "Transfer", "Genetic programming"

_INSTANCES = typer.Argument(
    help=f"{INSTANCE_HELP} With several, one policy learns them all.", show_default=False
)
_VEHICLES = typer.Option(
    "--vehicles",
    "-v",
    help="The fleet size. Repeat it to train for several.",
    show_default="the instance's own",
    rich_help_panel=NETWORK,
)
_DAYS = typer.Option(
    help="Train on recorded days (CSV), and test on the last fifth.", rich_help_panel=UNCERTAINTY
)
_SOURCES = typer.Option(
    "--from",
    help="An archive or a run's folder to learn from. Repeatable. "
    "What you leave out about the network and its uncertainty is as in the first such folder.",
    rich_help_panel=TRANSFER,
)
_OUT = typer.Option("--out", "-o", help="The run's folder.", show_default="a folder in runs/")
_RESUME = typer.Option("--resume", help="Go on with the run in that folder, from its checkpoint.")


def gp_option(meaning: str) -> Any:
    return typer.Option(help=meaning, rich_help_panel=GP)


@dataclass
class RunOptions:
    """The values of the shared options. `given` names all those that the user typed."""

    given: set[str]
    instances: Annotated[list[str] | None, _INSTANCES] = None
    out: Annotated[Path | None, _OUT] = None
    resume: Annotated[bool, _RESUME] = False
    overwrite: OverwriteOption = False
    seed: SeedOption = 0
    threads: ThreadsOption = None
    as_json: JsonOption = False
    vehicles: Annotated[list[int] | None, _VEHICLES] = None
    depot: DepotOption = None
    capacity: CapacityOption = None
    sources: Annotated[list[Path] | None, _SOURCES] = None
    demand_sd: Annotated[float, DEMAND_SD] = 0.2
    cost_sd: Annotated[float, COST_SD] = 0.2
    closure_probability: Annotated[float, CLOSURES] = 0.0
    days: Annotated[Path | None, _DAYS] = None
    max_height: Annotated[int, gp_option("Of a tree; a leaf has 0.")] = Settings.max_height
    keep: Annotated[int | None, gp_option("Archive only the last generations, so many.")] = None


def with_run_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the shared options beside its own. It receives them as its first argument."""
    shared = list(inspect.signature(RunOptions).parameters.values())[1:]
    own = list(inspect.signature(command, eval_str=True).parameters.values())[1:]
    context = inspect.Parameter("context", shared[0].kind, annotation=typer.Context)

    def combined(context: typer.Context, **values: Any) -> None:
        sources: dict[str, Any] = {name: context.get_parameter_source(name) for name in values}
        given = {name for name, source in sources.items() if source.name != "DEFAULT"}
        options = RunOptions(given, **{each.name: values.pop(each.name) for each in shared})
        command(options, **values)

    combined.__name__, combined.__doc__ = command.__name__, command.__doc__
    combined.__signature__ = inspect.Signature([context, *shared, *own])  # type: ignore[attr-defined]
    combined.__annotations__ = {each.name: each.annotation for each in (context, *shared, *own)}
    return combined
