"""In a worker: building problems, and reading the archives that come with a task."""

from __future__ import annotations

import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from deap import gp

from deap_transfer.archive import Archive
from deap_transfer.errors import InputError
from deap_transfer.methods.common_subtrees import Composite
from deap_transfer.search.problem import Problem
from deap_transfer.study.algorithm import temporarily
from deap_transfer.study.recipes import BuiltProblem, PortableProblem
from deap_transfer.trees.grammar import PrimitiveSets, as_sets
from deap_transfer.trees.randomness import all_seeded
from deap_transfer.trees.walk import fold

MAX_BUILT_PROBLEMS = 32

_cache: dict[str, BuiltProblem] = {}


def build(portable: PortableProblem, seed: int = 0) -> BuiltProblem:
    """Build a problem for the run with this seed, or return the one that was built before."""
    if portable.key in _cache:
        return _cache[portable.key]
    try:
        with all_seeded(0):
            built = portable.build(_home(), seed)
    except InputError as error:
        # The user knows a file by its name, not by where this worker has put it.
        unpacked = re.escape(str(_home() / ".inputs")) + r"[\\/]\w+[\\/]"
        raise InputError(re.sub(unpacked, "", str(error))) from error
    # A toolbox is often a global, in which the next problem registers its own evaluator.
    if isinstance(built.problem, Problem) and not (built.toolbox or built.takes_seed):
        if len(_cache) == MAX_BUILT_PROBLEMS:
            del _cache[next(iter(_cache))]
        _cache[portable.key] = built
    return built


def pack_archive(archive: Archive) -> bytes:
    archive.save(path := _home() / ".archive.json.gz")
    return path.read_bytes()


@lru_cache(maxsize=2)
def unpack_archive(content: bytes) -> Archive:
    (path := _home() / ".archive.json.gz").write_bytes(content)
    return Archive.load(path)


@contextmanager
def restoring(pset: PrimitiveSets) -> Iterator[None]:
    """Undo any extension of a primitive set, since the next run may use the same object."""
    with ExitStack() as undo:
        for each in as_sets(pset):
            copies: dict[str, Any] = {"mapping": dict(each.mapping), "context": dict(each.context)}
            for name in ("primitives", "terminals"):
                by_type = getattr(each, name).items()
                copies[name] = defaultdict(list, {type_: list(nodes) for type_, nodes in by_type})
            undo.enter_context(temporarily(each, **copies))
        yield


def with_composites_expanded(problem: Problem) -> Problem:
    """Let a compiled problem, which knows only its own functions, score an extended set's trees."""
    context = problem.pset.context
    by_function = {context.get(name): node for name, node in problem.pset.mapping.items()}

    def expand(node: Any, arguments: Sequence[list[Any]]) -> list[Any]:
        function = context.get(node.name)
        if not isinstance(function, Composite):
            return [node, *(each for argument in arguments for each in argument)]
        parts = (
            arguments[s] if isinstance(s, int) else [by_function[s[0]]] for s in function.steps
        )
        return [each for part in parts for each in part]

    def on_plain_trees(score: Any) -> Any:
        return lambda trees, *rest: score([gp.PrimitiveTree(fold(t, expand)) for t in trees], *rest)

    scores = {name: getattr(problem, name) for name in ("costs", "test_costs", "behaviour")}
    return replace(problem, **{name: f and on_plain_trees(f) for name, f in scores.items()})


@cache
def _scratch() -> tempfile.TemporaryDirectory:
    return tempfile.TemporaryDirectory(prefix="deap-transfer-")


def _home() -> Path:
    return Path(_scratch().name)
