"""What a worker does. Each task is a function of its arguments alone."""

from __future__ import annotations

import random
import re
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from deap import gp

from deap_transfer.archive import Archive
from deap_transfer.errors import InputError
from deap_transfer.methods import needs_history
from deap_transfer.runs.job import Job
from deap_transfer.search.problem import Problem
from deap_transfer.search.retraining.schedule import DEFAULT_BUDGET
from deap_transfer.search.settings import Settings
from deap_transfer.search.training import train
from deap_transfer.study.recipes import PortableProblem, digest
from deap_transfer.study.records import RunRecord
from deap_transfer.study.spec import MethodSpec
from deap_transfer.trees.randomness import seeded

PROBE = Settings(population=20, generations=1, elites=1, samples=2)
MAX_BUILT_PROBLEMS = 32

_built: dict[str, Problem] = {}


@dataclass(frozen=True, eq=False)
class Run:
    """One GP run of a study, stored under its `key` and `number`.

    A source run has no `method`; if it is `full`, its archive holds every generation.
    A run on a target stops after generation 0 unless it is `full`.
    """

    key: str
    number: int
    scenario: str
    problem: PortableProblem
    settings: Settings
    seed: int
    full: bool
    method: MethodSpec | None = None
    sources: tuple[Run, ...] = ()


def perform(run: Run, archives: Sequence[bytes]) -> RunRecord | bytes:
    """Return a target run's record, or a source run's archive as the content of a file."""
    problem = _problem(run.problem)
    untested = replace(problem, test_costs=None)
    sources = [_archive(content) for content in archives]
    with _all_seeded(run.seed):
        if run.method is None:
            settings = replace(run.settings, keep=None if run.full else 1)
            Job(settings, run.seed).run(untested).archive.save(path := _home() / ".archive.json.gz")
            return path.read_bytes()
        generations = run.settings.generations if run.full else 1
        settings = replace(run.settings, keep=1, generations=generations)
        start = time.process_time()
        result = _job(run.method, settings, run.seed).run(untested, sources)
        seconds = time.process_time() - start
        *curve, final = _test_costs(problem, [*result.champions, result.best])
    return RunRecord(
        seed=run.seed,
        complete=run.method.retrains or generations == run.settings.generations,
        test=curve,
        policy=str(result.best),
        test_cost=final,
        seconds=round(seconds, 3),
        **{name: result.logbook.select(name) for name in ("evaluations", "best", "mean", "size")},
    )


def _job(method: MethodSpec, settings: Settings, seed: int) -> Job:
    if method.retrains:
        return Job(settings, seed, budget=method.budget or DEFAULT_BUDGET)
    return Job(settings, seed, method.method, method.options, method.fraction)


def check_problem(portable: PortableProblem, is_target: bool) -> str:
    """Build a problem, and return a digest that changes when the problem does."""
    problem = _problem(portable)
    if is_target and problem.test_costs is None:
        raise InputError("a study compares test costs, but this problem has no test_costs")
    if not portable.opaque:
        return portable.key
    # There is no file to take a digest of, so see how the code scores a few fixed trees.
    seen: list[object] = [portable.key, sorted(problem.pset.mapping)]
    with _all_seeded(0), suppress(Exception):  # The runs report a problem that fails.
        result = train(problem, PROBE, seed=0)
        costs = [*result.logbook.select("best"), *result.logbook.select("mean"), result.test_cost]
        seen.append([f"{cost:.9g}" for cost in costs if cost is not None])
    return digest(seen)


def check_method(method: MethodSpec, source: PortableProblem, settings: Settings) -> bool:
    """Try a method's options on random trees. Return whether it needs every generation."""
    if method.retrains:
        return True
    noise = Problem(_problem(source).pset, lambda trees, rng, n: rng.random((len(trees), n)))
    _job(method, settings, 0).transfer([train(noise, settings, generations=1).archive])
    return needs_history(method.method)


def _test_costs(problem: Problem, trees: Sequence[gp.PrimitiveTree]) -> list[float]:
    """Test each distinct tree once: an elite often stays the best for generations."""
    assert problem.test_costs is not None
    texts = [str(tree) for tree in trees]
    distinct = dict(zip(texts, trees, strict=True))
    costs = dict(zip(distinct, problem.test_costs(list(distinct.values())), strict=True))
    return [float(costs[text]) for text in texts]


def _problem(portable: PortableProblem) -> Problem:
    if portable.key not in _built:
        if len(_built) == MAX_BUILT_PROBLEMS:
            del _built[next(iter(_built))]
        try:
            with _all_seeded(0):
                _built[portable.key] = portable.build(_home())
        except InputError as error:
            # The user knows a file by its name, not by where this worker has put it.
            unpacked = re.escape(str(_home() / ".inputs")) + r"[\\/]\w+[\\/]"
            raise InputError(re.sub(unpacked, "", str(error))) from error
    return _built[portable.key]


@lru_cache(maxsize=2)
def _archive(content: bytes) -> Archive:
    path = _home() / ".archive.json.gz"
    path.write_bytes(content)
    return Archive.load(path)


@cache
def _scratch() -> tempfile.TemporaryDirectory:
    return tempfile.TemporaryDirectory(prefix="deap-transfer-")


def _home() -> Path:
    return Path(_scratch().name)


@contextmanager
def _all_seeded(seed: int) -> Iterator[None]:
    """A user's problem may draw from either global generator. No run may depend on the last."""
    with seeded(seed):
        np.random.seed(random.getrandbits(32))
        yield
