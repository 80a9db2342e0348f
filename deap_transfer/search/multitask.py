"""Training on many problems at once: one tree for them all, a champion for each, and a library."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any

import numpy as np
from deap import gp

from deap_transfer.archive import Library, Target
from deap_transfer.archive.complement import spread
from deap_transfer.archive.library import DEFAULT_SIZE
from deap_transfer.errors import InputError, require_count
from deap_transfer.methods.sources import SourceLike, as_source, load_source
from deap_transfer.racing.halving import DEFAULT_BUDGET, check_budget
from deap_transfer.search.problem import Problem, Trees, require_problem
from deap_transfer.search.result import Result
from deap_transfer.search.retraining import retrain
from deap_transfer.search.settings import Settings
from deap_transfer.search.setup import Setup
from deap_transfer.search.streams import Stream, sample_stream
from deap_transfer.trees.grammar import PrimitiveSets, as_sets, grammar_of, trees_of
from deap_transfer.trees.limits import Limits
from deap_transfer.trees.randomness import seeded
from deap_transfer.trees.symbols import COMPILABLE_HEIGHT

JOINT_RUN = "all problems"  # the origin of its trees in the library
_AFRESH = 6  # every so many runs start from random trees, or all would descend from the first
_PROBLEMS_PER_SAMPLE = 4
_RANKING_SAMPLES, _FINAL_SAMPLES, _FINALISTS = 4, 40, 6


@dataclass(frozen=True)
class JointResult:
    """What `train_many` found.

    Attributes
    ----------
    best
        The one tree for all the problems. No problem's line is fitted to it.
    champions
        Each problem's own best tree, by the problem's name.
    test_costs
        By name, the test costs of `best` and of the champion, for each problem that has a test.
    library
        The good trees of every run, those that complement one another first.
    evaluations, seconds
        What it all took, without the tests.
    """

    best: gp.PrimitiveTree
    champions: dict[str, gp.PrimitiveTree] = field(repr=False)
    test_costs: dict[str, tuple[float, float]]
    library: Library
    evaluations: int
    seconds: float = field(compare=False)


def train_many(
    problems: Sequence[Problem] | Mapping[str, Problem],
    source: SourceLike | None = None,
    *,
    budget: int = DEFAULT_BUDGET,
    seed: int = 0,
    size: int = DEFAULT_SIZE,
    max_height: int | None = None,
    on_run: Callable[[str], object] | None = None,
) -> JointResult:
    """Evolve one tree for many problems and a champion for each, and fill a library on the way.

    Each problem is retrained in turn from the trees found so far. One more run is scored on all of
    them, with each problem's costs in units of their spread, so that none decides alone.

    Parameters
    ----------
    problems
        Problems with the same symbols, as a list or by name.
    source
        What to start from, as for `retrain`. A library's trees also go into the new library.
    budget
        The evaluations of each problem's run. The joint run takes up to four times as many, and
        trying every tree of the library on every problem comes on top.
    size
        The most trees in the new library.
    on_run
        Is called with the name of each run that ends.
    seed, max_height
        As for `retrain`.
    """
    named = _by_name(problems)
    check_budget(budget)
    require_count("the seed", seed, least=0)
    started, library, others = time.perf_counter(), Library(size=size), []
    for each in source if isinstance(source, list | tuple) else [source]:
        known = load_source(each) if isinstance(each, str | PathLike) else each
        if isinstance(known, Library):
            library.merge(known)
        else:
            others.append(known)
    given = as_source([library if library.entries else None, *others])
    setups = [
        Setup.find_out(each, Settings(max_height=max_height), given) for each in named.values()
    ]
    named = {name: setup.problem for name, setup in zip(named, setups, strict=True)}
    evaluations = sum(setup.spent for setup in setups)
    seeds = iter(np.random.SeedSequence(seed).generate_state(len(named) + 1).tolist())

    def counted(problem: Problem) -> Problem:
        def costs(trees: Trees, rng: np.random.Generator, count: int) -> np.ndarray:
            nonlocal evaluations
            evaluations += len(trees) * count
            return problem.costs(trees, rng, count)

        return replace(problem, costs=costs)

    def run(name: str, problem: Problem, *, afresh: bool = False) -> Result:
        known = [] if afresh else [library if library.entries else None, *others]
        # Each run's trees join the library, so a limit that followed it would grow with every line.
        height = max_height or (setups[0].limits.height or 0) + 2 * bool(problem.finish)
        limits: dict[str, Any] = {"budget": budget, "max_height": height}
        result = retrain(replace(problem, test_costs=None), known, seed=next(seeds), **limits)
        library.add(result, name)
        if on_run:
            on_run(name)
        return result

    own = []
    for number, (name, problem) in enumerate(named.items(), start=1):
        result = run(name, problem, afresh=number % _AFRESH == 0)
        evaluations += result.logbook[-1]["evaluations"]
        own.append(result.best)
    tasks = list(map(counted, named.values()))
    costs = library.rank(tasks, samples=_RANKING_SAMPLES, seed=seed)
    with seeded(seed):
        bind = Target(tasks[0].pset, max_height=COMPILABLE_HEIGHT).bind_record
        leaders = [
            [bind(library.final[row]) for row in np.argsort(column, kind="stable")[:_FINALISTS]]
            for column in costs.T
        ]
        best = run(JOINT_RUN, _joint(tasks, spread(costs))).best
        champions = {
            name: _best_of(tree, [best, *rivals], task, Limits(max_height), seed)
            for name, task, tree, rivals in zip(named, tasks, own, leaders, strict=True)
        }
    seconds = time.perf_counter() - started
    tests = {}
    for name, problem in named.items():
        if problem.test_costs:
            shared, special = problem.test_costs([best, champions[name]])
            tests[name] = float(shared), float(special)
    return JointResult(best, champions, tests, library, evaluations, seconds)


def _by_name(problems: Sequence[Problem] | Mapping[str, Problem]) -> dict[str, Problem]:
    if isinstance(problems, Sequence):
        problems = {f"problem {number}": each for number, each in enumerate(problems, start=1)}
    if not isinstance(problems, Mapping) or not problems:
        raise InputError("train_many takes a list of at least one Problem, or a dict of them")
    for problem in problems.values():
        require_problem(problem)
    (first, ours), *rest = ((name, _symbols(each.pset)) for name, each in problems.items())
    for name, theirs in rest:
        if odd := ours ^ theirs:
            raise InputError(
                f"one tree must run on every problem, but only one of {first!r} and {name!r} has "
                f"the symbol {min(odd)}"
            )
    return {str(name): problem for name, problem in problems.items()}


def _symbols(pset: PrimitiveSets) -> set[str]:
    return {str(option.symbol) for each in as_sets(pset) for option in grammar_of(each).options}


def _joint(problems: Sequence[Problem], units: np.ndarray) -> Problem:
    """Return a problem whose sample is one sample each of a few problems, drawn at random."""
    few = min(_PROBLEMS_PER_SAMPLE, len(problems))

    def costs(trees: Trees, rng: np.random.Generator, count: int) -> np.ndarray:
        drawn = np.array([rng.permutation(len(problems))[:few] for _ in range(count)])
        totals = np.zeros((len(trees), count))
        for index in np.unique(drawn):
            samples = np.flatnonzero((drawn == index).any(axis=1))
            totals[:, samples] += problems[index].costs(trees, rng, len(samples)) / units[index]
        return totals / few

    described = [each.behaviour for each in problems[:few] if each.behaviour]

    def behaviour(trees: Trees) -> np.ndarray:
        return np.column_stack([describe(trees) for describe in described])

    return Problem(
        problems[0].pset,
        costs,
        noisy=few < len(problems) or any(problem.noisy for problem in problems),
        behaviour=behaviour if len(described) == few else None,
        negated=problems[0].negated,
    )


def _best_of(own: Any, rivals: Trees, problem: Problem, limits: Limits, seed: int) -> Any:
    """Return a problem's own result, or a rival that does better and keeps to the limits."""
    finished = map(problem.finish, rivals) if problem.finish else rivals
    trees = [own, *(each for each in finished if all(map(limits.allow, trees_of(each))))]
    rng = sample_stream(Stream.SCREENING, seed)
    costs = np.mean(problem.costs(trees, rng, _FINAL_SAMPLES if problem.noisy else 1), axis=1)
    return trees[int(np.fmin(costs, np.inf).argmin())]
