"""The runs that a worker does. Each is a function of its arguments alone."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from deap_transfer.archive import Archive, Target
from deap_transfer.archive.target import Seed
from deap_transfer.errors import InputError, warn
from deap_transfer.methods import Expressions
from deap_transfer.runs.job import Job
from deap_transfer.search.problem import Problem
from deap_transfer.search.result import Result
from deap_transfer.search.retraining.schedule import DEFAULT_BUDGET
from deap_transfer.search.settings import Settings
from deap_transfer.study import building
from deap_transfer.study.algorithm import (
    Algorithm,
    final_front,
    held_out_cost,
    run_algorithm,
    trees_in,
)
from deap_transfer.study.recipes import BUILT_IN, BuiltProblem, PortableProblem, SavedSource
from deap_transfer.study.records import CURVES, RunRecord
from deap_transfer.study.seeding import seeded_run
from deap_transfer.study.spec import MethodSpec
from deap_transfer.trees.symbols import COMPILABLE_HEIGHT


@dataclass(frozen=True, eq=False, kw_only=True)
class StudyRun:
    """One piece of a study's work, stored under its `key` and `number`."""

    key: str
    number: int
    scenario: str
    name: str | None  # of its method or fixed rule
    problem: PortableProblem
    seed: int
    sources: Sequence[SourceRun | SavedSource] = ()
    rename: Mapping[str, str] | None = None
    full: bool = True  # False if it stops after generation 0

    def perform(self, archives: Sequence[bytes]) -> RunRecord | bytes:
        """Do the work, given the content of each source's archive."""
        # The checks have given these warnings, and not every run builds its problem.
        with warnings.catch_warnings(action="ignore"):
            built = building.build(self.problem, self.seed)
        with seeded_run(self.seed, built.problem.pset), building.restoring(built.problem.pset):
            return self._perform(built, [building.unpack_archive(each) for each in archives])

    def _perform(self, built: BuiltProblem, sources: list[Archive]) -> RunRecord | bytes:
        raise NotImplementedError


@dataclass(frozen=True, eq=False, kw_only=True)
class SourceRun(StudyRun):
    """A run on a source. Its archive holds the last generation or, with `history`, all."""

    settings: Settings
    history: bool

    def _perform(self, built: BuiltProblem, sources: list[Archive]) -> bytes:
        job = Job(replace(self.settings, keep=None if self.history else 1), self.seed)
        return building.pack_archive(train_on(built, job).archive)


@dataclass(frozen=True, eq=False, kw_only=True)
class TargetRun(StudyRun):
    """A method's run on a target."""

    settings: Settings
    method: MethodSpec

    def _perform(self, built: BuiltProblem, sources: list[Archive]) -> RunRecord:
        generations = self.settings.generations if self.full else 1
        job = job_for(self.method, replace(self.settings, keep=1, generations=generations))
        job = replace(job, seed=self.seed, rename=self.rename)
        problem, formulas, start = built.problem, {}, time.process_time()
        if self.method.extend:
            method: Any = job.transfer(sources)
            formulas = method.extend(problem.pset, self.rename)
            if isinstance(problem, Problem) and self.problem.factory in BUILT_IN.values():
                problem = building.with_composites_expanded(problem)
        result = train_on(built._replace(problem=problem), job, sources)
        seconds = time.process_time() - start
        *curve, final = costs_on_test(problem, [*result.champions, result.best])
        policy = text_of(result.best)
        definitions = [f"{name} = {text}" for name, text in formulas.items() if name in policy]
        return RunRecord(
            seed=self.seed,
            complete=self.method.retrains or generations == self.settings.generations,
            test=curve,
            policy="; ".join([policy, *definitions]),
            test_cost=final,
            seconds=round(seconds, 3),
            **{name: result.logbook.select(name) for name in CURVES if name != "test"},
            **(final_front(problem, result.archive) if isinstance(problem, Algorithm) else {}),
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class FixedRun(StudyRun):
    """The test of a fixed `rule` on a target or, if there is none, of the source's result."""

    rule: str | None

    def _perform(self, built: BuiltProblem, sources: list[Archive]) -> RunRecord:
        problem, policy, cost = built.problem, "", float("nan")
        if self.rule is not None:
            policy, cost = self.rule, float(find_rule(problem, self.rule)())
        elif sources[0].is_run:  # A library has no one solution.
            target = Target(problem.pset, max_height=COMPILABLE_HEIGHT, rename=self.rename)
            # A user's loop may lose its best individual on the way.
            whole_run = isinstance(problem, Algorithm) and not problem.noisy
            tree = target.bind_record(sources[0].best(1, None if whole_run else -1)[0])
            if lost := target._all_lost():
                warn(f"the old solution cannot be tested: the target lacks {', '.join(lost)}")
            else:
                policy, [cost] = text_of(tree), costs_on_test(problem, [tree])
        curves: dict[str, Any] = {name: [0] for name in CURVES}
        return RunRecord(
            seed=self.seed, complete=True, policy=policy, test_cost=cost, seconds=0, **curves
        )


def job_for(method: MethodSpec, settings: Settings) -> Job:
    """Return the job that carries out a study's method."""
    if method.retrains:
        return Job(settings, budget=method.budget or DEFAULT_BUDGET)
    return Job(
        settings, method=method.method, method_options=method.options, fraction=method.fraction
    )


def train_on(built: BuiltProblem, job: Job, sources: Sequence[Archive] = ()) -> Result:
    """Run a job with the user's loop or with ours. Nothing is tested."""
    if isinstance(built.problem, Algorithm):
        return run_algorithm(built.problem, job, sources)
    return replace(job, toolbox=built.toolbox).run(replace(built.problem, test_costs=None), sources)


def find_rule(problem: Problem | Algorithm, rule: str) -> Callable[[], float]:
    """Return the function that tests one of the problem's baselines, or else an expression."""
    if named := {name.lower(): test for name, test in problem.baselines.items()}.get(rule.lower()):
        return named
    try:
        trees = list(Expressions([rule])(Target(problem.pset, max_height=COMPILABLE_HEIGHT), 1))
    except InputError as error:
        names = f"; its named rules are {', '.join(problem.baselines)}" * bool(problem.baselines)
        raise InputError(f"the rule {rule!r} does not suit the problem ({error}){names}") from None
    return lambda: costs_on_test(problem, trees)[0]


def costs_on_test(problem: Problem | Algorithm, trees: Sequence[Seed]) -> list[float]:
    """Test each distinct tree once: an elite often stays the best for generations."""
    texts = [text_of(tree) for tree in trees]
    distinct = dict(zip(texts, trees, strict=True))
    if isinstance(problem, Algorithm):
        costs = {text: held_out_cost(problem, tree) for text, tree in distinct.items()}
    else:
        assert problem.test_costs is not None
        costs = dict(zip(distinct, problem.test_costs(list(distinct.values())), strict=True))
    return [float(costs[text]) for text in texts]


def text_of(individual: Seed) -> str:
    return "; ".join(map(str, trees_in(individual)))
