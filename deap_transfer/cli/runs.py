"""The options and the output that every problem's ``train`` and ``retrain`` commands share."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar

import typer

from deap_transfer.cli.commands import given
from deap_transfer.cli.common import print_json, print_table, progress, say
from deap_transfer.cli.options import JsonOption, OverwriteOption, SeedOption, ThreadsOption
from deap_transfer.errors import InputError
from deap_transfer.methods import method_names
from deap_transfer.racing.halving import DEFAULT_BUDGET
from deap_transfer.runs.domain import Domain
from deap_transfer.runs.folder import RunFolder
from deap_transfer.runs.run import Command, Run, start_run
from deap_transfer.search.result import Gain
from deap_transfer.search.settings import Settings


def _gp(meaning: str) -> Any:
    return typer.Option(help=meaning, rich_help_panel="Genetic programming")


def _transfer(*flags: str, **details: Any) -> Any:
    return typer.Option(*flags, rich_help_panel="Transfer", **details)


_OUT = typer.Option("--out", "-o", help="The run's folder.")
_RESUME = typer.Option("--resume", help="Go on with the run in that folder, from its checkpoint.")
_SOURCES = _transfer(
    "--from",
    help="A run's folder, an archive, a library, or a file of expressions (PySR's and ECJ's too) "
    "to learn from. Repeatable. What you leave out about the problem is as in the first folder.",
)
_RENAME = _transfer(
    metavar="OLD=NEW", help="Put a name or a formula in place of a source's symbol. Repeatable."
)
_LIBRARY = _transfer(help="Also start from the policies that come with the package.")
_METHOD = _transfer(help=f"How to learn from it: {', '.join(method_names())}.", show_default="auto")
_METHOD_OPTIONS = _transfer(
    "--method-option",
    metavar="NAME=VALUE",
    help="An argument of the method, such as sample_size=50 for ppt. Repeatable.",
)
_FRACTION = _transfer(
    help="The share of generation 0 that the method makes.",
    show_default="the method's own, mostly 0.5",
)
_KEEP = _gp("Archive only this many of the last generations.")
_HEIGHT = _gp(
    "The greatest height of a tree; a leaf has height 0. By default it follows the sources."
)
Count = int | None
Share = float | None


@dataclass
class FolderOptions:
    """Where a run goes, and how it is carried out. No result depends on these."""

    out: Annotated[Path | None, _OUT] = None
    overwrite: OverwriteOption = False
    threads: ThreadsOption = None
    as_json: JsonOption = False


@dataclass
class RunOptions(FolderOptions):
    """Those options, for a run that can be resumed."""

    resume: Annotated[bool, _RESUME] = False


@dataclass(frozen=True)
class _Search:
    """The options that ``train`` and ``retrain`` share."""

    command: ClassVar[Command]
    seed: SeedOption = 0
    sources: Annotated[list[Path] | None, _SOURCES] = None
    rename: Annotated[list[str] | None, _RENAME] = None
    max_height: Annotated[Count, _HEIGHT] = Settings.max_height
    max_size: Annotated[Count, _gp("The most nodes that a tree may have.")] = None
    goal: Annotated[float | None, _gp("Stop once the training cost is this low.")] = None
    stall: Annotated[Count, _gp("Stop after this many generations with no new best.")] = None
    keep: Annotated[Count, _KEEP] = None


@dataclass(frozen=True)
class Training(_Search):
    """The options of ``train``. A GP setting that is not typed is the problem's own."""

    command = "train"
    generations: Annotated[Count, _gp("How many, counting generation 0.")] = Settings.generations
    population: Annotated[Count, _gp("Trees in a generation.")] = Settings.population
    elites: Annotated[Count, _gp("How many of the best trees live on.")] = Settings.elites
    tournament_size: Annotated[Count, _gp("Trees per tournament.")] = Settings.tournament_size
    crossover: Annotated[Share, _gp("Share of offspring made by crossover.")] = Settings.crossover
    mutation: Annotated[Share, _gp("Share of offspring made by mutation.")] = Settings.mutation
    samples: Annotated[Count, _gp("New samples that score each generation.")] = Settings.samples
    method: Annotated[str | None, _METHOD] = None
    method_options: Annotated[list[str] | None, _METHOD_OPTIONS] = None
    fraction: Annotated[Share, _FRACTION] = None


@dataclass(frozen=True)
class Retraining(_Search):
    """The options of ``retrain``."""

    command = "retrain"
    budget: Annotated[int, _gp("The most evaluations (trees x samples).")] = DEFAULT_BUDGET
    library: Annotated[bool, _LIBRARY] = True


def _pair(flag: str, text: str) -> tuple[str, str]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise InputError(f"{flag} takes NAME=VALUE, not {text!r}")
    return name, value


def _renaming(texts: list[str]) -> dict[str, str]:
    rename: dict[str, str] = {}
    for old, new in (_pair("--rename", text) for text in texts):
        if rename.setdefault(old, new) != new:
            raise InputError(f"--rename gives {old!r} two meanings; leave one out")
    return rename


def _name_and_value(text: str) -> tuple[str, Any]:
    name, value = _pair("--method-option", text)
    name = name.replace("-", "_")
    try:
        return name, json.loads("null" if value.lower() == "none" else value.lower())
    except ValueError:
        return name, value


def run_and_report(domain: Domain, search: Training | Retraining, options: RunOptions) -> None:
    """Do all that a ``train`` or ``retrain`` command does."""
    flags = given()
    typed = {name: value for name, value in asdict(search).items() if name in flags}
    if "rename" in typed:
        typed["rename"] = _renaming(typed["rename"])
    if "method_options" in typed:
        typed["method_options"] = dict(map(_name_and_value, typed["method_options"]))
    out = options.out or (_folder_as_argument(domain, flags) if options.resume else None)
    how: Any = {"overwrite": options.overwrite, "resume": options.resume, "given": flags}
    run = start_run(
        domain, search.command, out, threads=options.threads, progress=progress, **how, **typed
    )
    if options.as_json:
        print_json(dict.fromkeys(["folder", "out"], run.domain.folder.path) | run.summary)
    else:
        _print(run)


def _folder_as_argument(domain: Domain, typed: dict[str, str]) -> Path | None:
    """Return the folder of ``--resume FOLDER``, which is short for ``--resume --out FOLDER``.

    The parser has taken it for the command's argument, the domain's first field.
    """
    name, value = next(iter(asdict(domain).items()), ("", None))
    text, *others = value if isinstance(value, list) and value else [value]
    if name in typed and not others and Path(str(text)).is_dir():
        del typed[name]
        RunFolder(Path(str(text))).read_settings(dict)  # refuses a folder that holds no run
        return Path(str(text))
    return None


def _print(run: Run) -> None:
    summary = run.summary
    header, rows, remarks, policy_name = run.domain.report(summary)
    for remark in remarks:
        say(remark)
    title = "Best policy" if run.sources else "Best policy, from scratch"
    say(f"\n{title}: {policy_name or summary['best']}\n")
    if "pruned" in summary:
        cost = summary["pruned_test_cost"]
        say(f"Pruned{'' if cost is None else f', test cost {cost:.6g}'}: {summary['pruned']}\n")
    print_table(header, rows)
    if summary.get("kept_old"):
        say("\nNo new policy was clearly better, so this is the old one.")
    elif "gain" in summary:
        say(f"\nGain over the old policy in validation: {Gain(**summary['gain'])}")
    if summary.get("stopped"):
        say(f"Stopped early by --{summary['stopped']}.")
    took = f" in {summary['seconds']:.1f} s" if "seconds" in summary else ""
    say(f"\n{summary['evaluations']:,} evaluations{took}. Saved {run.domain.folder.path}")
