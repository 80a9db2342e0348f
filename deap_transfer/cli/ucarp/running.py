"""Carrying out a run in its folder: from the start or from its checkpoint, with progress."""

from __future__ import annotations

import shlex
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from deap_transfer import Archive, TransferWarning, ucarp
from deap_transfer.cli.common import check_output, note, print_json, print_table, progress, say
from deap_transfer.cli.ucarp.arguments import archive_file
from deap_transfer.cli.ucarp.jobs import Job
from deap_transfer.cli.ucarp.options import RunOptions
from deap_transfer.errors import InputError, require_count
from deap_transfer.training import Result, Row
from deap_transfer.ucarp.runs import RunFolder, RunSettings, SavedNetwork

_DAYS, _SOURCE = "days.csv", "source-{}"
_FLAGS = {"instances": "the instance", "sources": "--from", "method_options": "--method-option"}


class Inputs(NamedTuple):
    instances: list[ucarp.Instance]
    days: ucarp.Samples | None
    archives: list[Archive]


def carry_out(kind: type[Job], options: RunOptions, *, label: str | None, **own: Any) -> None:
    """Run a job and print its result.

    `own` holds the command's own settings. `label` goes into the folder's default name.
    """
    if options.resume and options.overwrite:
        raise InputError("--resume and --overwrite contradict each other; choose one")
    if options.threads is not None:
        require_count("threads", options.threads)
    folder = _folder(options, label)
    asked = {name: value for name, value in vars(options).items() if name in kind.model_fields}
    asked |= own | {
        "instances": options.instances or [],
        "vehicles": options.vehicles or [],
        "days": options.days and str(options.days),
        "sources": [str(source) for source in options.sources or []],
    }
    if options.resume and (folder.exists() or not options.instances):
        given = {name: value for name, value in asked.items() if name in options.given}
        _resume(kind, given, folder, options)
    else:
        _start(kind, asked, folder, options)


def _folder(options: RunOptions, label: str | None) -> RunFolder:
    """``--resume FOLDER`` is short for ``--resume --out FOLDER``."""
    names = options.instances or []
    if options.resume and not options.out and len(names) == 1 and Path(names[0]).is_dir():
        options.out, options.instances = Path(names[0]), None
        options.given.remove("instances")
    if not options.instances and not (options.resume and options.out):
        raise InputError("name an instance, such as town or gdb1, or a run's folder to --resume")
    parts = [
        *(Path(name).stem for name in names),
        *(f"v{fleet}" for fleet in options.vehicles or []),
        *([label] if label else []),
    ]
    return RunFolder(options.out or Path("runs", f"{'-'.join(parts)[:100]}-seed{options.seed}"))


def _start(kind: type[Job], asked: dict[str, Any], folder: RunFolder, options: RunOptions) -> None:
    was_killed_at_start = options.resume and folder.files() == [folder.inputs]
    if folder.files() and not (options.overwrite or was_killed_at_start):
        raise InputError(
            f"this folder already holds {'a run' if folder.exists() else folder.files()[0].name}; "
            "choose another with --out, or add --resume or --overwrite",
            folder.path,
        )
    check_output(folder.settings_file, overwrite=True)
    instances = [
        ucarp.load_instance(name, depot=options.depot, capacity=options.capacity).with_uncertainty(
            demand_sd=options.demand_sd,
            cost_sd=options.cost_sd,
            closure_probability=options.closure_probability,
        )
        for name in asked["instances"]
    ]
    job = kind(networks=list(map(SavedNetwork.of, instances)), **asked)
    job.check()
    sources = [archive_file(source) for source in options.sources or []]
    inputs = _read_inputs(instances, options.days, sources)
    copies = {_SOURCE.format(number): path for number, path in enumerate(sources, start=1)}
    copies |= {_DAYS: options.days} if options.days else {}
    with folder.starting(
        job, instances, {name: path.read_bytes() for name, path in copies.items()}
    ):
        _run(job, inputs, folder, options)


def _resume(kind: type[Job], given: dict[str, Any], folder: RunFolder, options: RunOptions) -> None:
    if (command := folder.settings(RunSettings).command) != kind.model_fields["command"].default:
        raise InputError(f"this run was begun by ucarp {command}; resume it so", folder.path)
    job = folder.settings(kind)
    for name, value in given.items():
        stored = getattr(job, name)
        if value != stored and not (kind.extendable and name == kind.length and value > stored):
            flag = _FLAGS.get(name, f"--{name.replace('_', '-')}")
            raise InputError(
                f"this run has {stored} for {flag}, not {value}; leave that out to resume it",
                folder.path,
            )
    job = job.model_copy(update=given)
    job.check()
    sources = [folder.inputs / _SOURCE.format(index + 1) for index in range(len(job.sources))]
    with warnings.catch_warnings(action="ignore", category=TransferWarning):  # given at the start
        days = folder.inputs / _DAYS if job.days else None
        inputs = _read_inputs(folder.instances(job), days, sources)
    folder.save_settings(job)
    _run(job, inputs, folder, options)


def _read_inputs(
    instances: list[ucarp.Instance], days: Path | None, sources: Sequence[Path]
) -> Inputs:
    if days and len(instances) > 1:
        raise InputError("recorded days belong to one instance, not to several")
    recorded = ucarp.read_days(days, instances[0]) if days else None
    return Inputs(instances, recorded, [Archive.load(source) for source in sources])


def _run(job: Job, inputs: Inputs, folder: RunFolder, options: RunOptions) -> None:
    problem = ucarp.problem(
        inputs.instances, job.vehicles or None, days=inputs.days, threads=options.threads
    )
    try:
        with progress(job.unit, getattr(job, job.length)) as advance:

            def report(row: Row) -> None:
                advance(f"best cost {row['best']:.7g}", job.done(row))

            hooks = {"checkpoint": folder.checkpoint, "on_generation": report}
            result = job.learn(problem, inputs.archives, **hooks)
        summary = _summary(job, inputs, result, options.threads)
        folder.save_result(result, summary)
    except KeyboardInterrupt:
        again = f"deap-transfer ucarp {job.command} --resume {shlex.quote(str(folder.path))}"
        note(f"Interrupted. Go on with: {again}")
        raise
    if options.as_json:
        print_json({"folder": folder.path, **summary})
        return
    say(f"Best policy: {result.best}\n")
    rows = [
        (case["instance"], case["vehicles"], f"{case['test_cost']:,.2f}")
        for case in summary["cases"]
    ]
    print_table(["Instance", "Vehicles", "Test cost"], rows)
    say(f"\nSaved in {folder.path}")


def _summary(job: Job, inputs: Inputs, result: Result, threads: int | None) -> dict[str, Any]:
    fleets: Sequence[int | None] = job.vehicles or [None]
    cases = [(each, each.fleet(fleet)) for each in inputs.instances for fleet in fleets]

    def test_cost(instance: ucarp.Instance, fleet: int) -> float | None:
        if len(cases) == 1:
            return result.test_cost
        alone: Any = ucarp.problem(instance, fleet, days=inputs.days, threads=threads)
        return alone.test_costs([result.best]).item()

    return {
        "best": str(result.best),
        "test_cost": result.test_cost,
        "training_cost": result.logbook[-1]["best"],
        "generations": len(result.logbook),
        "evaluations": result.logbook[-1]["evaluations"],
        "cases": [
            {"instance": instance.name, "vehicles": fleet, "test_cost": test_cost(instance, fleet)}
            for instance, fleet in cases
        ],
    }
