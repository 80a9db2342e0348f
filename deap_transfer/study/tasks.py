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
from typing import Any

import numpy as np
from deap import gp

from deap_transfer.archive import Archive
from deap_transfer.errors import InputError
from deap_transfer.methods import needs_history
from deap_transfer.runs.job import Job
from deap_transfer.search.problem import Problem
from deap_transfer.search.retraining.plan import DEFAULT_BUDGET
from deap_transfer.search.settings import Settings
from deap_transfer.search.training import train
from deap_transfer.study.recipes import Recipe, digest
from deap_transfer.study.records import Record
from deap_transfer.study.spec import Method
from deap_transfer.trees.randomness import seeded

PROBE = Settings(population=20, generations=1, elites=1, samples=2)
MAX_BUILT_PROBLEMS = 32

_built: dict[str, Problem] = {}


@dataclass(frozen=True)
class Training:
    """One GP run, but for what it inherits."""

    recipe: Recipe
    settings: Settings
    seed: int


def train_source(run: Training) -> bytes:
    """Return the run's archive, as the content of a file."""
    with _all_seeded(run.seed):
        problem = replace(_problem(run.recipe), test_costs=None)
        result = Job(run.settings, run.seed).run(problem)
    path = _home() / ".archive.json.gz"
    result.archive.save(path)
    return path.read_bytes()


def train_target(run: Training, method: Method, archives: Sequence[bytes], full: bool) -> Record:
    """Train with a method, then test each generation's best tree."""
    problem = _problem(run.recipe)
    sources = [_archive(content) for content in archives]
    settings = replace(run.settings, keep=1, generations=run.settings.generations if full else 1)
    with _all_seeded(run.seed):
        start = time.process_time()
        result = _job(method, settings, run.seed).run(replace(problem, test_costs=None), sources)
        seconds = time.process_time() - start
        *curve, final = _test_costs(problem, [*result.champions, result.best])
    return Record(
        seed=run.seed,
        complete=method.retrains or settings.generations == run.settings.generations,
        test=curve,
        policy=str(result.best),
        test_cost=final,
        seconds=round(seconds, 3),
        **{name: result.logbook.select(name) for name in ("evaluations", "best", "mean", "size")},
    )


def _job(method: Method, settings: Settings, seed: int) -> Job:
    if method.retrains:
        return Job(settings, seed, budget=method.budget or DEFAULT_BUDGET)
    return Job(settings, seed, method.method, method.options, method.fraction)


def check_problem(recipe: Recipe, is_target: bool) -> str:
    """Build a problem, and return a digest that changes when the problem does."""
    problem = _problem(recipe)
    if is_target and problem.test_costs is None:
        raise InputError("a study compares test costs, but this problem has no test_costs")
    if not recipe.opaque:
        return recipe.key
    # There is no file to take a digest of, so see how the code scores a few fixed trees.
    seen: list[object] = [recipe.key, sorted(problem.pset.mapping)]
    with _all_seeded(0), suppress(Exception):  # The runs report a problem that fails.
        result = train(problem, PROBE, seed=0)
        costs = [*result.logbook.select("best"), *result.logbook.select("mean"), result.test_cost]
        seen.append([f"{cost:.9g}" for cost in costs if cost is not None])
    return digest(seen)


def check_method(method: Method, source: Training) -> bool:
    """Try a method's options on random trees. Return whether it needs every generation."""
    if method.retrains:
        return True
    _job(method, source.settings, source.seed).transfer([_stand_in_archive(source)])
    return needs_history(method.method)


def _stand_in_archive(source: Training) -> Archive:
    def noise(trees: Sequence[gp.PrimitiveTree], rng: np.random.Generator, count: int) -> Any:
        return rng.random((len(trees), count))

    problem = Problem(_problem(source.recipe).pset, noise)
    return train(problem, replace(source.settings, generations=1), seed=source.seed).archive


def _test_costs(problem: Problem, trees: Sequence[gp.PrimitiveTree]) -> list[float]:
    """Test each distinct tree once: an elite often stays the best for generations."""
    assert problem.test_costs is not None
    texts = [str(tree) for tree in trees]
    distinct = dict(zip(texts, trees, strict=True))
    costs = dict(zip(distinct, problem.test_costs(list(distinct.values())), strict=True))
    return [float(costs[text]) for text in texts]


def _problem(recipe: Recipe) -> Problem:
    if recipe.key not in _built:
        if len(_built) == MAX_BUILT_PROBLEMS:
            del _built[next(iter(_built))]
        try:
            with _all_seeded(0):
                _built[recipe.key] = recipe.build(_home())
        except InputError as error:
            # The user knows a file by its name, not by where this worker has put it.
            unpacked = re.escape(str(_home() / ".inputs")) + r"[\\/]\w+[\\/]"
            raise InputError(re.sub(unpacked, "", str(error))) from error
    return _built[recipe.key]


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
