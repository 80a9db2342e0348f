"""The commands that make policies: evolve, learn and train."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from deap_transfer.cli.binpack.inputs import (
    CapacityOption,
    ColumnOption,
    LayoutOption,
    SourceArgument,
    check_outputs,
    policy_of,
)
from deap_transfer.cli.common import (
    FIGURE_SUFFIXES,
    JsonOption,
    OverwriteOption,
    SeedOption,
    check_output,
    note,
    print_json,
    print_table,
    progress,
    save_figure,
    say,
)
from deap_transfer.errors import InputError

if TYPE_CHECKING:
    from deap_transfer.binpacking import Distribution, Policy

OutOption = Annotated[Path, typer.Option("--out", "-o", help="The JSON file to write.")]
GenerationsOption = Annotated[int | None, typer.Option(help="How many, counting the first.")]
PopulationOption = Annotated[int | None, typer.Option(help="The size of a generation.")]

_PAPERS_TRAINING = ("ubp:15,5,10", "ubp:30,4,20", "ubp:40,10,20")
_TEST_ITEMS = 100_000


def evolve(
    source: SourceArgument,
    out: OutOption = Path("expert.json"),
    preset: Annotated[str, typer.Option(help="default, thorough, or paper.")] = "default",
    generations: GenerationsOption = None,
    population: PopulationOption = None,
    items: Annotated[int | None, typer.Option(help="The length of a training stream.")] = None,
    start: Annotated[Path | None, typer.Option(help="An apprentice or matrix to seed it.")] = None,
    capacity: CapacityOption = None,
    layout: LayoutOption = None,
    column: ColumnOption = None,
    plot: Annotated[Path | None, typer.Option(help="Save a heat map: .png, .svg or .pdf.")] = None,
    seed: SeedOption = 0,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Evolve a policy matrix: an expert for one distribution of sizes."""
    from dataclasses import replace

    from deap_transfer import binpacking as bp
    from deap_transfer.binpacking.sources import distribution_of
    from deap_transfer.binpacking.storage import load

    check_outputs([out, plot], overwrite, [source])
    check_output(plot, overwrite, FIGURE_SUFFIXES)
    presets = {
        "default": bp.MatrixSettings(),
        "thorough": bp.MatrixSettings.thorough(),
        "paper": bp.MatrixSettings.paper(),
    }
    if preset not in presets:
        raise InputError(f"unknown preset {preset!r}; choose from {', '.join(presets)}")
    changes = _given(generations=generations, population=population, items=items)
    settings = replace(presets[preset], **changes)
    distribution = distribution_of(source, capacity, layout, column)
    first: Any = load(start) if start else None
    if start and not isinstance(first, bp.Policy):
        first = first.matrix(distribution)
    with progress("Generation", settings.generations) as advance:
        matrix = bp.evolve_matrix(
            distribution,
            settings,
            seed=seed,
            start=first,
            on_generation=lambda row: advance(f"{row['best']:.2%} full"),
        )
    matrix.save(out)
    if plot:
        from deap_transfer.plotting import plot_matrix

        save_figure(plot_matrix(matrix), plot)
        note(f"Saved {plot}")
    _report(out, "Expert", [(distribution, matrix)], as_json)


def learn(
    experts: Annotated[
        list[str] | None,
        typer.Argument(
            help="Saved matrices, distributions to evolve an expert for, or POLICY@DISTRIBUTION. "
            "By default, the paper's three small distributions."
        ),
    ] = None,
    out: OutOption = Path("apprentice.json"),
    paper: Annotated[bool, typer.Option("--paper", help="Use the method as published.")] = False,
    seed: SeedOption = 0,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Fit an apprentice to the decisions of experts. It then packs other capacities and sizes."""
    from deap_transfer import binpacking as bp

    check_outputs([out], overwrite, experts or [])
    apprentice = bp.Apprentice.paper(seed) if paper else bp.Apprentice(random_state=seed)
    apprentice._check_parameters()
    pairs = []
    listed = [_expert(text) for text in experts or _PAPERS_TRAINING]
    with progress("Expert", len(listed)) as advance:
        for policy, distribution in listed:
            pairs.append((policy or bp.evolve_matrix(distribution, seed=seed), distribution))
            advance(str(distribution))
    apprentice.fit(pairs).save(out)
    _report(out, "Apprentice", [(d, apprentice.policy(d)) for _, d in pairs], as_json)


def train(
    source: SourceArgument,
    out: OutOption = Path("tree.json"),
    items: Annotated[int, typer.Option(help="The length of the streams to train for.")] = 1_000,
    samples: Annotated[int | None, typer.Option(help="Streams in each generation.")] = None,
    generations: GenerationsOption = None,
    population: PopulationOption = None,
    archive: Annotated[Path | None, typer.Option(help="Save the run, to seed others.")] = None,
    earlier: Annotated[
        Path | None, typer.Option("--from", help="The archive of a run to seed this one from.")
    ] = None,
    method: Annotated[
        str | None, typer.Option(help="How to learn from it.", show_default="ppt")
    ] = None,
    capacity: CapacityOption = None,
    layout: LayoutOption = None,
    column: ColumnOption = None,
    seed: SeedOption = 0,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Evolve a scoring tree: a formula that also sees how many bins have each space."""
    from deap_transfer import Archive, make_method
    from deap_transfer import binpacking as bp
    from deap_transfer.binpacking.sources import distribution_of
    from deap_transfer.binpacking.training import SETTINGS

    check_outputs([out, archive], overwrite, [source, earlier])
    changes = _given(generations=generations, population=population, samples=samples)
    settings = SETTINGS.replace(**changes)
    if method and not earlier:
        raise InputError("a transfer method needs something to learn from; add --from ARCHIVE")
    transfer = make_method(method or "ppt", Archive.load(earlier), seed=seed) if earlier else None
    distribution = distribution_of(source, capacity, layout, column)
    with progress("Generation", settings.generations) as advance:
        result = bp.train(
            distribution,
            settings,
            items=items,
            seed=seed,
            transfer=transfer,
            on_generation=lambda row: advance(f"{row['best']:.2f}% excess"),
        )
    policy = bp.TreePolicy(result.best)
    policy.save(out)
    if archive:
        result.archive.save(archive)
        note(f"Saved {archive}")
    _report(out, "Tree", [(distribution, policy)], as_json, items, expression=policy.expression)


def _given(**options: int | None) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _expert(text: str) -> tuple[Policy | None, Distribution]:
    """Return an expert and its distribution. None stands for one that is still to be evolved."""
    from deap_transfer import binpacking as bp
    from deap_transfer.binpacking.sources import distribution_of

    name, at, source = (text, "", "") if Path(text).is_file() else text.rpartition("@")
    if not at and text.lower().startswith(("ubp:", "ubp(", "weibull:", "weibull(")):
        return None, distribution_of(text)
    policy = policy_of(name if at else text)
    if at and isinstance(policy, bp.Policy):
        return policy, distribution_of(source)
    if isinstance(policy, bp.PolicyMatrix):
        return policy, policy.distribution
    raise InputError(f"{text}: an expert is a saved matrix, or a policy as in best-fit@ubp:20,5,10")


def _report(
    out: Path,
    kind: str,
    policies: list[tuple[Distribution, Policy]],
    as_json: bool,
    length: int = _TEST_ITEMS,
    **more: str,
) -> None:
    """Show the new policy beside Best Fit, on streams that it was not trained on."""
    from deap_transfer import binpacking as bp
    from deap_transfer.search.problem import Stream, sample_stream

    def fullness(distribution: Distribution, policy: Policy) -> float:
        rng, count = sample_stream(Stream.TEST), min(100, max(1, _TEST_ITEMS // length))
        streams = (distribution.sample(length, rng) for _ in range(count))
        return sum(bp.pack(s, distribution.capacity, policy).fullness for s in streams) / count

    rows = [(str(d), fullness(d, policy), fullness(d, bp.BestFit())) for d, policy in policies]
    if as_json:
        keys = "distribution", "fullness", "best_fit_fullness"
        tests = [dict(zip(keys, row, strict=True)) for row in rows]
        print_json({"out": out, **more, "tests": tests})
        return
    cells = ([name, f"{ours:.2%}", f"{best_fit:.2%}"] for name, ours, best_fit in rows)
    print_table(["Fullness on new items", kind, "Best Fit"], cells)
    if any(isinstance(distribution, bp.Empirical) for distribution, _ in policies):
        say(
            "The items are drawn anew from the file's sizes, with decimals scaled to whole numbers."
        )
    for line in (*more.values(), f"Saved {out}"):
        say(line)
