"""What a worker does: the checks before any run starts, and a study's tasks."""

from __future__ import annotations

import inspect
import math
import time
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from deap_transfer.archive import Archive, Target
from deap_transfer.errors import InputError, warn
from deap_transfer.methods import Expressions, needs_history
from deap_transfer.methods.sources import Source, as_source
from deap_transfer.runs.job import Job
from deap_transfer.search.problem import Problem
from deap_transfer.search.settings import Settings
from deap_transfer.study.factories import Factory
from deap_transfer.study.store import CURVES, Kind, RunRecord
from deap_transfer.study.subjects import Solution, Subject, text_of
from deap_transfer.study.user_code import digest_of_files_read, watch_opened_files
from deap_transfer.study.workers import scratch
from deap_transfer.trees.limits import Limits
from deap_transfer.trees.symbols import COMPILABLE_HEIGHT

_ONE_SMALL_GENERATION = Job(Settings(population=20, generations=1, elites=1, samples=2))


class StoredSource(NamedTuple):
    """A source that needs no run, and a digest of it.

    `packed` is what each task is given: `Expressions`, or an archive that is encoded only once.
    """

    key: str
    source: Any
    packed: Any


@dataclass(frozen=True, eq=False, kw_only=True)
class Task:
    """One piece of a study's work, which is a function of these fields alone.

    Attributes
    ----------
    kind, key, number
        Where its result is stored.
    scenario, name
        What it is for. `name` is that of its method or fixed rule; a source run has none.
    work
        One of this module's `run_source`, `run_target`, `try_rule` and `try_old_solution`.
    full
        False if less will do: generation 0 of a target run, or the last generation of a source.
    """

    kind: Kind
    key: str
    number: int
    scenario: str
    name: str | None
    work: Callable[[Task, Subject, list[Any]], RunRecord | bytes]
    factory: Factory
    job: Job
    sources: Sequence[Task | StoredSource] = ()
    full: bool = True

    def perform(self, sources: Sequence[Any]) -> RunRecord | bytes:
        """Do the work. A source is given as it is, or as the content of its archive's file."""
        with ExitStack() as stack:
            with warnings.catch_warnings(action="ignore"):  # The checks have given these.
                subject = stack.enter_context(self.factory.subject(self.job.seed))
            opened = [_unpacked(each) if isinstance(each, bytes) else each for each in sources]
            return self.work(self, subject, opened)


def run_source(task: Task, subject: Subject, sources: list[Any]) -> bytes:
    """Run a source problem, and return the content of its archive's file."""
    keep = None if task.full or subject.may_lose_its_best() else 1
    job = replace(task.job, settings=replace(task.job.settings, keep=keep))
    subject.run(job).archive.save(path := scratch() / ".archive.json.gz")
    return path.read_bytes()


@lru_cache(maxsize=2)
def _unpacked(content: bytes) -> Any:
    (path := scratch() / ".archive.json.gz").write_bytes(content)
    return Archive.load(path)


def run_target(task: Task, subject: Subject, sources: list[Any], *, extend: bool) -> RunRecord:
    """Run a method on a target. With `extend`, it first adds its primitives to the set."""
    job, formulas, start = task.job, {}, time.process_time()
    generations = job.settings.generations if task.full else 1
    job = replace(job, settings=replace(job.settings, keep=1, generations=generations))
    if extend:
        method: Any = job.transfer(sources)
        formulas, subject = method.extend(subject.pset, job.rename), subject.extended()
    result = subject.run(job, sources)
    seconds = time.process_time() - start
    *curve, final = costs_on_test(subject, [*result.champions, result.best])
    policy = text_of(result.best)
    definitions = [f"{name} = {text}" for name, text in formulas.items() if name in policy]
    return RunRecord(
        seed=job.seed,
        complete=job.budget is not None or generations == task.job.settings.generations,
        test=curve,
        policy="; ".join([policy, *definitions]),
        test_cost=final,
        seconds=round(seconds, 3),
        **{name: result.logbook.select(name) for name in CURVES if name != "test"},
        **subject.final_front(result.archive),
    )


def try_rule(task: Task, subject: Subject, sources: list[Any], *, rule: str) -> RunRecord:
    """Test a fixed rule on a target."""
    return _record_without_a_run(task, rule, float(_find_rule(subject, rule)()))


def try_old_solution(task: Task, subject: Subject, sources: list[Any]) -> RunRecord:
    """Test the source's result on a target. A library has no one result."""
    source, rename = as_source(sources[0]), task.job.rename
    if old := source.old_trees(subject.pset, rename)[:1]:
        return _record_without_a_run(task, text_of(old[0]), *costs_on_test(subject, old))
    target = Target(subject.pset, max_height=COMPILABLE_HEIGHT, rename=rename)
    if list(target.bind_records(source.champions, 1)) or target.lost:
        warn(f"the old solution cannot be tested: the target lacks {', '.join(target.lost)}")
    return _record_without_a_run(task, "", math.nan)


def _record_without_a_run(task: Task, policy: str, cost: float) -> RunRecord:
    curves: dict[str, Any] = {name: [0] for name in CURVES}
    return RunRecord(
        seed=task.job.seed, complete=True, policy=policy, test_cost=cost, seconds=0, **curves
    )


def _find_rule(subject: Subject, rule: str) -> Callable[[], float]:
    """Return the function that tests one of the subject's baselines, or else an expression."""
    if named := {name.lower(): test for name, test in subject.baselines.items()}.get(rule.lower()):
        return named
    try:
        trees = list(Expressions([rule])(Target(subject.pset, max_height=COMPILABLE_HEIGHT), 1))
    except InputError as error:
        names = f"; its named rules are {', '.join(subject.baselines)}" * bool(subject.baselines)
        raise InputError(f"the rule {rule!r} does not suit the problem ({error}){names}") from None
    return lambda: costs_on_test(subject, trees)[0]


def costs_on_test(subject: Subject, solutions: Sequence[Solution]) -> list[float]:
    """Test each distinct solution once: an elite often stays the best for generations."""
    texts = list(map(text_of, solutions))
    distinct = dict(zip(texts, solutions, strict=True))
    costs = dict(zip(distinct, subject.test_costs(list(distinct.values())), strict=True))
    return [float(costs[text]) for text in texts]


def check_subject(factory: Factory) -> set[str]:
    """Build a subject, so that a mistake shows now. Return the settings that it has no use for."""
    if not factory.is_built_in:
        watch_opened_files()  # from before the user's modules are imported
    with factory.subject() as subject:
        return subject.unused_settings()


def check_target(
    factory: Factory, stored: Sequence[Any], rename: Mapping[str, str], rules: Iterable[str]
) -> list[str]:
    """Refuse expressions, new names or rules that do not suit a target. Return any notes."""
    with factory.subject() as subject:
        notes = subject.check_as_target()
        as_source(list(stored)).expressions_for(Target(subject.pset, rename=rename))
        for rule in rules:
            _find_rule(subject, rule)
        return notes


def inherited_limits(
    factory: Factory, stored: Source, of_source_runs: Limits | None, rename: Mapping[str, str]
) -> Limits:
    """Return the limits that the methods which transfer take from a scenario's sources."""
    with factory.subject() as subject:
        return subject.inherited_limits(stored, of_source_runs, rename)


def check_method(factory: Factory, job: Job, extend: bool, sources: Sequence[Any]) -> bool:
    """Try a method on stored sources or on random trees. Return whether it needs a whole run."""
    with factory.subject() as subject:
        noise = Problem(subject.pset, lambda trees, rng, n: rng.random((len(trees), n)))
        one_generation = Job(replace(job.settings, generations=1))
        method = job.transfer(sources or [one_generation.run(noise).archive])
    if extend and not hasattr(method, "extend"):
        raise InputError("extend is for a method that adds primitives, such as CommonSubtrees")
    return needs_history(str(job.method))


class Fingerprint(NamedTuple):
    """What tells one user's problem from another, beyond what is sent to the workers.

    Attributes
    ----------
    files
        A digest of the modules that it imports and of the files that it reads.
    costs
        Those of `trial_costs`. There are none if they fail, or differ each time.
    varies_by_run
        Whether one solution's test cost may differ from run to run.
    """

    files: str = ""
    costs: Sequence[float] = ()
    varies_by_run: bool = True


def fingerprint(factory: Factory) -> Fingerprint:
    """Score a few random trees, and see what that reads."""
    costs, again = (trial_costs(factory.subject()) for _ in range(2))
    if not are_alike(costs, again):
        warn(
            "one seed gives different results, so the methods do not meet the same noise; "
            "draw only from random, numpy.random or the rng that costs is given"
        )
        costs = []
    takes_seed = "run_seed" in inspect.signature(factory.load()[0]).parameters
    varies = takes_seed or not costs or not are_alike(costs[-1:], costs[-2:-1])
    return Fingerprint(digest_of_files_read(but_within=scratch()), costs, varies)


def trial_costs(built: AbstractContextManager[Subject]) -> list[float]:
    """Return the best and the mean cost of a few seeded trees, then the best one's on two tests.

    Nothing is returned for a problem that fails, which its runs will report.
    """
    with suppress(Exception), warnings.catch_warnings(action="ignore"), built as subject:
        result = subject.run(_ONE_SMALL_GENERATION)
        costs = [result.logbook[0]["best"], result.logbook[0]["mean"]]
        with suppress(InputError):  # A source needs no test.
            subject.check_as_target()
            costs += [subject.test_costs(result.champions[:1])[0] for _ in range(2)]
        return list(map(float, costs))
    return []


def are_alike(costs: Sequence[float], others: Sequence[float]) -> bool:
    """Tell whether two lists of costs differ by no more than rounding."""
    return len(costs) == len(others) and np.allclose(costs, others, 1e-7, 0, equal_nan=True)
