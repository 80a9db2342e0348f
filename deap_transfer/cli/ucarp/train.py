"""``ucarp train``."""

from __future__ import annotations

import json
from typing import Annotated, Any

import typer

from deap_transfer.cli.ucarp.options import TRANSFER, RunOptions, gp_option, with_run_options
from deap_transfer.errors import InputError, require_share
from deap_transfer.methods import check_method, method_names
from deap_transfer.search.settings import Settings

_METHOD = typer.Option(
    help=f"How to learn from it: {', '.join(method_names())}.",
    show_default="ppt",
    rich_help_panel=TRANSFER,
)
_METHOD_OPTIONS = typer.Option(
    "--method-option",
    metavar="NAME=VALUE",
    help="An argument of the method, such as sample_size=50. Repeatable.",
    rich_help_panel=TRANSFER,
)
_FRACTION = typer.Option(
    help="The share of generation 0 that the method makes.",
    show_default="the method's own, mostly 0.5",
    rich_help_panel=TRANSFER,
)


@with_run_options
def train(
    options: RunOptions,
    generations: Annotated[int, gp_option("Counting generation 0.")] = Settings.generations,
    population: Annotated[int, gp_option("Trees in a generation.")] = Settings.population,
    elites: Annotated[int, gp_option("The best trees, which live on.")] = Settings.elites,
    tournament_size: Annotated[int, gp_option("Rivals for parenthood.")] = Settings.tournament_size,
    crossover: Annotated[float, gp_option("Share of children made so.")] = Settings.crossover,
    mutation: Annotated[float, gp_option("Share of children made so.")] = Settings.mutation,
    samples: Annotated[int, gp_option("New samples in each generation.")] = Settings.samples,
    method: Annotated[str | None, _METHOD] = None,
    method_options: Annotated[list[str] | None, _METHOD_OPTIONS] = None,
    fraction: Annotated[float | None, _FRACTION] = None,
) -> None:
    """Evolve a routing policy as in the paper, from scratch or with a transfer method."""
    from deap_transfer.cli.ucarp.jobs import Training
    from deap_transfer.cli.ucarp.running import carry_out

    arguments = dict(map(_name_and_value, method_options or []))
    if fraction is not None:
        require_share("fraction", fraction)
    if method is not None or options.sources:
        method = check_method(method or "ppt", **arguments)
    carry_out(
        Training,
        options,
        label=method,
        generations=generations,
        population=population,
        elites=elites,
        tournament_size=tournament_size,
        crossover=crossover,
        mutation=mutation,
        samples=samples,
        method=method,
        method_options=arguments,
        fraction=fraction,
    )


def _name_and_value(text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise InputError(f"--method-option takes NAME=VALUE, not {text!r}")
    name = name.replace("-", "_")
    try:
        return name, json.loads("null" if value.lower() == "none" else value.lower())
    except ValueError:
        return name, value
