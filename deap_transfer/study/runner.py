"""Doing the runs that a study's folder lacks."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import joblib

from deap_transfer.errors import InputError, TransferWarning, require_count
from deap_transfer.io.files import StrPath, write_atomically
from deap_transfer.study.plan import Schedule
from deap_transfer.study.records import Cell
from deap_transfer.study.results import Failure, Results
from deap_transfer.study.spec import Study
from deap_transfer.study.store import Store
from deap_transfer.study.tasks import Run, perform
from deap_transfer.study.workers import Cluster, Outcome, Processes, Task, cluster

MAX_WORKERS = 1_024


class Progress(NamedTuple):
    """How far a stage has come: ``"Sources"``, ``"First generations"`` or ``"Full runs"``."""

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
    store.open()

    with ExitStack() as stack:
        local = stack.enter_context(closing(Processes(workers or joblib.cpu_count())))
        try:
            schedule = Schedule(study, local)
        except InputError as error:
            raise InputError(str(error), path) from None
        pool = stack.enter_context(cluster(scheduler)) if scheduler else local
        _warn_of_changes(store.cells(), schedule.outline.cells)
        store.save_outline(schedule.outline)
        runner = _Runner(store, pool, on_progress or (lambda progress: None))
        runner.complete(schedule.targets)
    return Results(store.bundle(), failures=runner.failures)


def _warn_of_changes(old: list[Cell], new: list[Cell]) -> None:
    keys = {(cell.scenario, cell.method): cell.key for cell in old}
    changed = [cell for cell in new if keys.get((cell.scenario, cell.method), cell.key) != cell.key]
    if changed:
        warnings.warn(
            f"settings or files have changed for {len(changed)} of the {len(new)} "
            f"pairs of scenario and method, such as {changed[0].method!r} on "
            f"{changed[0].scenario!r}; their earlier runs are kept on disk but left out",
            TransferWarning,
            stacklevel=3,
        )


@dataclass
class _Runner:
    store: Store
    pool: Processes | Cluster
    report: Callable[[Progress], None]
    warned: set[str] = field(default_factory=set)
    failures: list[Failure] = field(default_factory=list)

    def complete(self, targets: Iterable[Run]) -> None:
        missing = [run for run in targets if not self._is_stored(run)]
        sources: dict[tuple[str, int], Run] = {}
        for run in (source for target in missing for source in target.sources):
            if (run.full or (run.key, run.number) not in sources) and not self._archive(run):
                sources[run.key, run.number] = run
        self._stage("Sources", list(sources.values()))
        # A source that failed has been reported; what depends on it stays missing.
        ready = [run for run in missing if all(map(self._archive, run.sources))]
        self._stage("First generations", [run for run in ready if not run.full])
        self._stage("Full runs", [run for run in ready if run.full])

    def _is_stored(self, run: Run) -> bool:
        record = self.store.record(run.key, run.number)
        return record is not None and (record.complete or not run.full)

    def _archive(self, source: Run) -> Path | None:
        return self.store.archive(source.key, source.number, history=source.full)

    def _stage(self, name: str, runs: list[Run]) -> None:
        if not runs:
            return
        self.report(Progress(name, 0, len(runs)))
        tasks = ((run, self._task(run)) for run in runs)
        for done, (run, outcome) in enumerate(self.pool.run(tasks), start=1):
            self._keep(run, outcome)
            self.report(Progress(name, done, len(runs)))

    def _task(self, run: Run) -> Task:
        paths = map(self._archive, run.sources)
        return partial(perform, run, [path.read_bytes() for path in paths if path])

    def _keep(self, run: Run, outcome: Outcome) -> None:
        if outcome.error is not None:
            details = self.store.failure_path(run.key, run.number)
            write_atomically(details, outcome.traceback or outcome.error)
            method = run.method.name if run.method else None
            self.failures.append(Failure(run.scenario, method, run.number, outcome.error, details))
        elif run.method is None:
            self.store.save_archive(run.key, run.number, outcome.value, history=run.full)
        else:
            self.store.save_record(run.key, run.number, outcome.value)
        for message in outcome.warnings:
            if message not in self.warned:
                self.warned.add(message)
                warnings.warn(f"{run.scenario}: {message}", TransferWarning, stacklevel=2)
