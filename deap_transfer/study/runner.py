"""Doing the runs that a study's folder lacks."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from typing import NamedTuple

import joblib

from deap_transfer.errors import InputError, TransferWarning, require_count
from deap_transfer.io.files import StrPath, write_atomically
from deap_transfer.study.plan import Plan, Source, Target
from deap_transfer.study.results import Failure, Results
from deap_transfer.study.spec import Study
from deap_transfer.study.store import Store
from deap_transfer.study.tasks import train_source, train_target
from deap_transfer.study.workers import Outcome, Processes, Task, Workers, cluster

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
        pool: Workers = stack.enter_context(closing(Processes(workers or joblib.cpu_count())))
        try:
            plan = Plan(study, pool)
        except InputError as error:
            raise InputError(str(error), path) from None
        if scheduler:
            pool = stack.enter_context(cluster(scheduler))
        _warn_of_changes(store, plan)
        store.save_outline(plan.outline)
        runner = _Runner(store, pool, on_progress or (lambda progress: None))
        runner.complete(plan.targets)
    return Results(store.bundle(), failures=runner.failures)


def _warn_of_changes(store: Store, plan: Plan) -> None:
    before = {(cell.scenario, cell.method): cell.key for cell in store.cells()}
    changed = [c for c in plan.outline.cells if before.get((c.scenario, c.method), c.key) != c.key]
    if changed:
        warnings.warn(
            f"settings or files have changed for {len(changed)} of the {len(plan.outline.cells)} "
            f"pairs of scenario and method, such as {changed[0].method!r} on "
            f"{changed[0].scenario!r}; their earlier runs are kept on disk but left out",
            TransferWarning,
            stacklevel=3,
        )


class _Runner:
    def __init__(self, store: Store, pool: Workers, report: Callable[[Progress], None]) -> None:
        self._store, self._pool, self._report = store, pool, report
        self._warned: set[str] = set()
        self.failures: list[Failure] = []

    def complete(self, targets: Iterable[Target]) -> None:
        missing = [target for target in targets if not self._is_stored(target)]
        sources: dict[tuple[str, int], Source] = {}
        for source in (source for target in missing for source in target.sources):
            known = (source.key, source.run) in sources
            if (source.history or not known) and not self._has_archive(source):
                sources[source.key, source.run] = source
        self._stage("Sources", list(sources.values()))
        # A source that failed has been reported; what depends on it stays missing.
        ready = [target for target in missing if all(map(self._has_archive, target.sources))]
        self._stage("First generations", [target for target in ready if not target.full])
        self._stage("Full runs", [target for target in ready if target.full])

    def _is_stored(self, target: Target) -> bool:
        record = self._store.record(target.key, target.run)
        return record is not None and (record.complete or not target.full)

    def _has_archive(self, source: Source) -> bool:
        return self._store.archive(source.key, source.run, history=source.history) is not None

    def _stage(self, name: str, jobs: list[Source] | list[Target]) -> None:
        if not jobs:
            return
        self._report(Progress(name, 0, len(jobs)))
        for done, (job, outcome) in enumerate(self._pool.run(self._tasks(jobs)), start=1):
            self._keep(job, outcome)
            self._report(Progress(name, done, len(jobs)))

    def _tasks(self, jobs: Iterable[Source | Target]) -> Iterator[tuple[Source | Target, Task]]:
        for job in jobs:
            if isinstance(job, Source):
                yield job, partial(train_source, job.training)
            else:
                paths = (self._store.archive(s.key, s.run, history=s.history) for s in job.sources)
                archives = [path.read_bytes() for path in paths if path]
                yield job, partial(train_target, job.training, job.method, archives, job.full)

    def _keep(self, job: Source | Target, outcome: Outcome) -> None:
        if outcome.error is not None:
            details = self._store.failure_path(job.key, job.run)
            write_atomically(details, outcome.traceback or outcome.error)
            method = job.method.name if isinstance(job, Target) else None
            self.failures.append(Failure(job.scenario, method, job.run, outcome.error, details))
        elif isinstance(job, Source):
            self._store.save_archive(job.key, job.run, outcome.value, history=job.history)
        else:
            self._store.save_record(job.key, job.run, outcome.value)
        for message in outcome.warnings:
            if message not in self._warned:
                self._warned.add(message)
                warnings.warn(f"{job.scenario}: {message}", TransferWarning, stacklevel=2)
