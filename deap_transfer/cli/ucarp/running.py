"""Carrying out a run in its folder: from the start or from its checkpoint, with progress."""

from __future__ import annotations

import shlex
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from deap_transfer import Archive, TransferWarning, ucarp
from deap_transfer.cli.common import check_output, note, print_json, progress, say
from deap_transfer.cli.ucarp.arguments import archive_file, run_at
from deap_transfer.cli.ucarp.jobs import Inputs, Job
from deap_transfer.cli.ucarp.options import RunOptions
from deap_transfer.cli.ucarp.summary import print_summary, summarise
from deap_transfer.errors import InputError, require_count
from deap_transfer.search.training import Row
from deap_transfer.ucarp.runs import RunFolder, RunSettings, SavedNetwork

_SOURCE = "source-{}"
_UNCERTAINTY = {"demand_sd", "cost_sd", "closure_probability"}
_FLAGS = {"instances": "the instance", "sources": "--from", "method_options": "--method-option"}


def carry_out(kind: type[Job], options: RunOptions, *, label: str | None, **own: Any) -> None:
    """Run a job and print its result.

    `own` holds the command's own settings. `label` goes into the folder's default name.
    """
    if options.resume and options.overwrite:
        raise InputError("--resume and --overwrite contradict each other; choose one")
    if options.threads is not None:
        require_count("threads", options.threads)
    earlier = _inherit(options)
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
        _start(kind, asked, folder, options, earlier)


def _inherit(options: RunOptions) -> RunFolder | None:
    """Take what the user left out from the first source run, so that only the change is typed.

    Return that run if its saved networks are to be used.
    """
    run = next(filter(None, map(run_at, options.sources or [])), None)
    if run is None:
        return None
    settings, names = run.settings(RunSettings), set(_UNCERTAINTY)
    is_named = bool(options.instances)
    if not is_named or options.instances == settings.instances:
        names |= {"instances", "vehicles", "depot", "capacity"}
        if settings.days and not options.given & {"days", *_UNCERTAINTY}:
            options.days = run.days
    for name in names - options.given:
        setattr(options, name, getattr(settings, name))
    return None if is_named else run


def _folder(options: RunOptions, label: str | None) -> RunFolder:
    """``--resume FOLDER`` is short for ``--resume --out FOLDER``."""
    names = options.instances or []
    if options.resume and not options.out and len(names) == 1 and Path(names[0]).is_dir():
        options.out, options.instances = Path(names[0]), None
        options.given.discard("instances")
    if not options.instances and not (options.resume and options.out):
        raise InputError("name an instance, such as town or gdb1, or a run's folder to --resume")
    parts = [
        *(Path(name).stem for name in names),
        *(f"v{fleet}" for fleet in options.vehicles or []),
        *([label] if label else []),
    ]
    return RunFolder(options.out or Path("runs", f"{'-'.join(parts)[:100]}-seed{options.seed}"))


def _start(
    kind: type[Job],
    asked: dict[str, Any],
    folder: RunFolder,
    options: RunOptions,
    earlier: RunFolder | None,
) -> None:
    was_killed_at_start = options.resume and folder.files() == [folder.inputs]
    if folder.files() and not (options.overwrite or was_killed_at_start):
        raise InputError(
            f"this folder already holds {'a run' if folder.exists() else folder.files()[0].name}; "
            "choose another with --out, or add --resume or --overwrite",
            folder.path,
        )
    check_output(folder.settings_file, overwrite=True)
    changes: dict[str, Any] = {"depot": options.depot, "capacity": options.capacity}
    if earlier:
        networks = earlier.instances(earlier.settings(RunSettings), **changes)
    else:
        networks = [ucarp.load_instance(name, **changes) for name in asked["instances"]]
    uncertainty = {name: asked[name] for name in _UNCERTAINTY}
    instances = [network.with_uncertainty(**uncertainty) for network in networks]
    job = kind(networks=list(map(SavedNetwork.of, instances)), **asked)
    job.check()
    sources = [archive_file(source) for source in options.sources or []]
    inputs = _read_inputs(instances, options.days, sources)
    copies = {_SOURCE.format(number): path for number, path in enumerate(sources, start=1)}
    copies |= {folder.days.name: options.days} if options.days else {}
    with folder.starting(
        job, instances, {name: path.read_bytes() for name, path in copies.items()}
    ):
        _run(job, inputs, folder, options)


def _resume(kind: type[Job], given: dict[str, Any], folder: RunFolder, options: RunOptions) -> None:
    if (command := folder.settings(RunSettings).command) != kind.model_fields["command"].default:
        raise InputError(f"this run goes on with: {_resume_command(command, folder)}")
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
        days = folder.days if job.days else None
        inputs = _read_inputs(folder.instances(job), days, sources)
    folder.save_settings(job)
    _run(job, inputs, folder, options)


def _resume_command(command: str, folder: RunFolder) -> str:
    return f"deap-transfer ucarp {command} --resume {shlex.quote(str(folder.path))}"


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
        summary = summarise(job, inputs, result, options.threads)
        folder.save_result(result, summary)
    except KeyboardInterrupt:
        note(f"Interrupted. Go on with: {_resume_command(job.command, folder)}")
        raise
    if options.as_json:
        print_json({"folder": folder.path, **summary})
        return
    print_summary(summary, inputs)
    say(f"\nSaved in {folder.path}")
