"""Doing the runs that a study's folder lacks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import joblib

from deap_transfer.errors import InputError, require_count, warn
from deap_transfer.io.files import StrPath, locked, write_atomically
from deap_transfer.study.comparisons import runs_needed_note
from deap_transfer.study.plan import Schedule
from deap_transfer.study.recipes import SavedSource
from deap_transfer.study.records import Cell, without_numbers
from deap_transfer.study.results import Failure, Results
from deap_transfer.study.spec import Study
from deap_transfer.study.store import Store
from deap_transfer.study.tasks import FixedRun, SourceRun, StudyRun, TargetRun
from deap_transfer.study.workers import Cluster, Outcome, Processes, Task, cluster

MAX_WORKERS = 1_024


class Progress(NamedTuple):
    """How far a stage has come.

    The stages are ``"Sources"``, ``"Fixed rules"``, ``"First generations"`` and ``"Full runs"``.
    """

    stage: str
    done: int
    total: int


def run_study(
    study: Study | StrPath,
    folder: StrPath,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> Results:
    """Do the runs that `folder` lacks, storing each as it ends, and return all results.

    A mistake in the study raises `InputError` before any run starts. A run that fails is listed
    in the results' `failures`, and is tried again by the next call.

    Parameters
    ----------
    study
        A `Study`, or the path of a study file.
    workers
        How many runs to do at once on this machine. The default is one for each core.
    scheduler
        The address of a Dask scheduler whose workers do the runs instead.
    on_progress
        Called when a stage begins and after each of its runs.
    """
    path = None
    if not isinstance(study, Study):
        path, study = study, Study.load(study)
    if workers is not None:
        require_count("workers", workers, most=MAX_WORKERS)
        if scheduler:
            raise InputError("give workers or a scheduler, not both")
    store = Store(folder)
    store.check()

    with ExitStack() as stack:
        local = stack.enter_context(closing(Processes(workers or joblib.cpu_count())))
        try:
            schedule = Schedule(study, local)
        except InputError as error:
            raise InputError(str(error), path) from None
        store.protect([*schedule.reader.paths, *([Path(path)] if path else [])])
        pool = stack.enter_context(cluster(scheduler)) if scheduler else local
        stack.enter_context(locked(folder))
        store.unpack()
        runner = _Runner(store, pool, on_progress or (lambda progress: None))
        schedule.revise(runner.is_stored)
        outline = schedule.outline()
        changes, too_few = _changes(store.cells(), outline.cells), runs_needed_note(outline)
        for message in filter(None, [*schedule.warnings, changes, too_few]):
            warn(message, stacklevel=2)
        store.save_outline(outline)
        runner.complete(schedule.targets, schedule.fixed)
        return Results(store.bundle(), failures=runner.failures)


def _changes(old: list[Cell], new: list[Cell]) -> str | None:
    """Return a warning if runs in the folder no longer count, since their keys have changed."""
    keys = {(cell.scenario, cell.method): cell.key for cell in old}
    changed = [cell for cell in new if keys.get((cell.scenario, cell.method), cell.key) != cell.key]
    if not changed:
        return None
    return (
        f"settings or files have changed for {len(changed)} of the {len(new)} pairs of scenario "
        f"and method, such as {changed[0].method!r} on {changed[0].scenario!r}, or an upgrade has "
        "changed their results; their earlier runs are kept on disk but left out"
    )


@dataclass
class _Runner:
    store: Store
    pool: Processes | Cluster
    report: Callable[[Progress], None]
    warned: set[str] = field(default_factory=set)
    failures: list[Failure] = field(default_factory=list)

    def complete(self, targets: list[TargetRun], fixed: list[FixedRun]) -> None:
        missing = [run for run in targets if not self.is_stored(run)]
        sources: dict[tuple[str, int], SourceRun] = {}
        for run in (source for target in missing for source in target.sources):
            if isinstance(run, SourceRun) and not self._archive(run):
                place = run.key, run.number  # One run with every generation serves all.
                sources[place] = run if run.history else sources.get(place, run)
        self._stage("Sources", list(sources.values()))
        # A source is not run again just to test its result. That test takes a moment, so it has
        # no stage of its own.
        untested = [run for run in fixed if not self.store.record(run.key, run.number, fixed=True)]
        self._stage(None, [run for run in untested if run.rule is None])
        self._stage("Fixed rules", [run for run in untested if run.rule is not None])
        self._stage("First generations", [run for run in missing if not run.full])
        self._stage("Full runs", [run for run in missing if run.full])

    def is_stored(self, run: TargetRun) -> bool:
        record = self.store.record(run.key, run.number)
        return record is not None and (record.complete or not run.full)

    def _archive(self, source: SourceRun | SavedSource) -> Path | bytes | None:
        if isinstance(source, SavedSource):
            return source.content
        return self.store.archive(source.key, source.number, history=source.history)

    def _stage(self, name: str | None, runs: Sequence[StudyRun]) -> None:
        # A source that failed has been reported; what depends on it stays missing.
        runs = [run for run in runs if all(map(self._archive, run.sources))]
        if not runs:
            return
        if name:
            self.report(Progress(name, 0, len(runs)))
        tasks = ((run, self._task(run)) for run in runs)
        for done, (run, outcome) in enumerate(self.pool.run(tasks), start=1):
            self._keep(run, outcome)
            if name:
                self.report(Progress(name, done, len(runs)))

    def _task(self, run: StudyRun) -> Task:
        found = filter(None, map(self._archive, run.sources))
        return partial(run.perform, [a if isinstance(a, bytes) else a.read_bytes() for a in found])

    def _keep(self, run: StudyRun, outcome: Outcome) -> None:
        place, messages = (run.key, run.number), list(outcome.warnings)
        if outcome.error is not None:
            details = self.store.failure_path(*place)
            write_atomically(details, outcome.traceback or outcome.error)
            self.failures.append(
                Failure(run.scenario, run.name, run.number, outcome.error, details)
            )
        elif isinstance(run, SourceRun):
            self.store.save_archive(*place, outcome.value, messages, history=run.history)
        else:
            for source in run.sources if isinstance(run, TargetRun) else ():
                inherited = self.store.source_warnings(source.key, run.number)
                messages += [f"in its source run: {message}" for message in inherited]
            record = outcome.value.model_copy(update={"warnings": messages})
            self.store.save_record(*place, record, fixed=isinstance(run, FixedRun))
        for message in outcome.warnings:
            if without_numbers(message) not in self.warned:
                self.warned.add(without_numbers(message))
                warn(f"{run.scenario}: {message}")
