"""What a worker tries before any run starts, so that a mistake in a study costs no time."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from typing import NamedTuple

from deap_transfer.archive import Archive, Target
from deap_transfer.errors import InputError, warn
from deap_transfer.methods import Expressions, needs_history
from deap_transfer.runs.job import Job
from deap_transfer.search.problem import Problem
from deap_transfer.search.settings import Settings
from deap_transfer.search.training import train
from deap_transfer.study.algorithm import Algorithm, check_objectives
from deap_transfer.study.building import build, pack_archive, unpack_archive
from deap_transfer.study.recipes import BuiltProblem, PortableProblem, SavedSource, digest
from deap_transfer.study.seeding import private_generators, seeded_run
from deap_transfer.study.spec import MethodSpec
from deap_transfer.study.tasks import costs_on_test, find_rule, job_for, text_of, train_on
from deap_transfer.trees.grammar import as_sets
from deap_transfer.trees.symbols import COMPILABLE_HEIGHT

PROBE = Settings(population=20, generations=1, elites=1, samples=2)
MAX_EXPRESSIONS = 1_000_000


class Traits(NamedTuple):
    """What a schedule must know of a problem.

    `identity` is a digest that changes with it, and `own_loop` says that it is an `Algorithm`.
    """

    identity: str
    own_loop: bool
    unused_settings: set[str]
    noisy: bool
    takes_seed: bool
    has_test: bool


def check_problem(portable: PortableProblem) -> Traits:
    """Build a problem, and describe it."""
    built = build(portable)
    problem, identity, unused = built.problem, portable.key, set()
    own_loop = isinstance(problem, Algorithm)
    if isinstance(problem, Algorithm):
        check_objectives(problem)
        unused = {field.name for field in fields(Settings)}
        unused -= {"population", "generations", "max_height"}
        unused -= set() if problem.loop else {"crossover", "mutation"}
    if portable.opaque:
        # There is no file to take a digest of, so see how the code scores a few fixed trees.
        names = sorted(name for each in as_sets(problem.pset) for name in each.mapping)
        if (costs := _probe(built)) != _probe(built):
            warn(
                "one seed gives different results, so runs are not paired and will be made anew "
                "each time; draw only from random, numpy.random or the rng that costs is given"
            )
        identity = digest([identity, names, *costs])
    elif private_generators(problem.pset):
        identity = digest([identity, "seeded"])  # Runs that left them unseeded do not count.
    test = problem.test if isinstance(problem, Algorithm) else problem.test_costs
    return Traits(identity, own_loop, unused, problem.noisy, built.takes_seed, bool(test))


def _probe(built: BuiltProblem) -> list[list[object]]:
    """Return the rounded costs of a tiny run as a list's one item, or no item if it fails."""
    problem = built.problem
    with seeded_run(0, problem.pset), suppress(Exception):  # The runs report a problem that fails.
        if isinstance(problem, Problem) and built.toolbox is None:
            result = train(problem, PROBE, seed=0)
            more = [] if result.test_cost is None else [result.test_cost]
        else:  # The user's operators are part of the problem, so they must have a turn.
            result = train_on(built, Job(replace(PROBE, generations=4)))
            more = result.logbook.select("size") + result.logbook.select("evaluations")
            more += list(getattr(problem, "reference", None) or ())
            if isinstance(problem, Algorithm) or problem.test_costs:
                more += costs_on_test(problem, [result.best])
        costs = [*result.logbook.select("best"), *result.logbook.select("mean"), *more]
        return [[f"{cost:.9g}" for cost in costs]]
    return []


def check_target(
    portable: PortableProblem, rename: Mapping[str, str], rules: Iterable[str]
) -> None:
    """Refuse a target with nothing to compare on, and new names or rules that do not suit it."""
    problem = build(portable).problem
    if isinstance(problem, Problem) and problem.test_costs is None:
        raise InputError("a study compares test costs, but this problem has no test_costs")
    Target(problem.pset, rename=rename)
    for rule in rules:
        find_rule(problem, rule)


def read_expressions(
    expressions: Expressions, portable: PortableProblem, rename: Mapping[str, str]
) -> SavedSource:
    """Make an archive of expressions, best first and in the target's names, for any method."""
    pset = build(portable).problem.pset
    target = Target(pset, max_height=COMPILABLE_HEIGHT, rename=rename)
    trees = list(expressions(target, MAX_EXPRESSIONS))
    content = pack_archive(Archive.from_population(trees, pset))
    return SavedSource(digest([text_of(tree) for tree in trees]), content)


def try_method(
    method: MethodSpec, portable: PortableProblem, settings: Settings, saved: Sequence[bytes]
) -> bool:
    """Try a method on the saved sources or random trees. Return whether it needs a whole run."""
    problem = build(portable).problem
    if method.retrains:
        if isinstance(problem, Algorithm):
            raise InputError("retrain has a loop of its own, so it needs a Problem")
        return True
    if not method.transfers:
        return False
    noise = Problem(as_sets(problem.pset)[0], lambda trees, rng, n: rng.random((len(trees), n)))
    archives = list(map(unpack_archive, saved)) or [train(noise, settings, generations=1).archive]
    transfer = job_for(method, settings).transfer(archives)
    if method.extend and not hasattr(transfer, "extend"):
        raise InputError("extend is for a method that adds primitives, such as CommonSubtrees")
    return needs_history(method.method)
