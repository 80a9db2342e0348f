"""What `retrain` takes from its sources: seeds for generation 0, and the old champions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from deap import gp

from deap_transfer.archive import Archive, Record, Target
from deap_transfer.archive.records import best_of
from deap_transfer.errors import InputError
from deap_transfer.methods import Expressions, Method
from deap_transfer.methods.base import archives_of, facts_of, in_turns, require_method
from deap_transfer.methods.seeds import seeds_from
from deap_transfer.search.problem import Problem
from deap_transfer.search.result import Result
from deap_transfer.trees.grammar import Grammar
from deap_transfer.trees.randomness import seeded
from deap_transfer.trees.symbols import COMPILABLE_HEIGHT

Sources = Archive | Result | Method | Sequence[Archive | Result | Method]

_TREES_READ_PER_SEED = 2.5  # most of an archive's good trees behave alike


def listed(source: Sources | None) -> list[Any]:
    """Check the sources, and return them as a list."""
    if source is None:
        return []
    given = source if isinstance(source, Sequence) else [source]
    sources = [each.archive if isinstance(each, Result) else each for each in given]
    for each in sources:
        if not isinstance(each, Archive) and not callable(each):
            raise InputError(
                "a source is an Archive, a Result, a transfer method or Expressions, or a list of "
                "them; read a file with Archive.load"
            )
    return [archives_of(s)[0] if isinstance(s, Archive) else require_method(s) for s in sources]


def seeds(sources: Sequence[Any], target: Target, wanted: int) -> list[gp.PrimitiveTree]:
    """Return candidates for `wanted` places, from the runs, each library and method in turn."""
    archives = [each for each in sources if isinstance(each, Archive)]
    groups = [[a for a in archives if a.is_run], *([a] for a in archives if not a.is_run)]
    methods = [each for each in sources if not isinstance(each, Archive)]
    count = round(_TREES_READ_PER_SEED * wanted)
    read = [list(target.bind_records(_by_rank(group), count)) for group in groups]
    return in_turns([*read, *(list(seeds_from(each, target, wanted)) for each in methods)])


def with_their_types(problem: Problem, sources: Sequence[Any]) -> Problem:
    """Return the problem on its `typed_pset` if every source has just those types."""
    if problem.typed_pset is None or not sources:
        return problem
    types = Grammar(problem.typed_pset).vocabulary().symbols.keys()
    if all(isinstance(s, Archive) and s.vocabularies[0].symbols.keys() == types for s in sources):
        return replace(problem, pset=problem.typed_pset)
    return problem


def _by_rank(archives: list[Archive]) -> Iterator[Record]:
    """Yield the best tree of every generation, latest first, then every second best, and so on.

    A final generation has converged. The earlier ones hold what else was once promising.
    """
    generations = [each for archive in archives for each in archive.generations]
    generations.sort(key=lambda generation: -generation.number)
    seen = set()
    for rank in range(max(map(len, generations), default=0)):
        for record in (each.at_rank(rank) for each in generations if rank < len(each)):
            if record.trees not in seen:
                seen.add(record.trees)
                yield record


def champions(
    sources: Sequence[Any], problem: Problem, rename: Mapping[str, str] | None, most: int
) -> list[gp.PrimitiveTree]:
    """Return the sources' best trees, but for those that would need repair to run on the problem.

    Each of the `Expressions` counts as one.
    """
    pset = problem.pset

    def of(source: Any) -> Iterator[gp.PrimitiveTree]:
        if isinstance(source, Expressions):
            yield from source(Target(pset, max_height=COMPILABLE_HEIGHT, rename=rename), most)
            return
        records = facts_of(source).champions  # a library has good trees, but no old one
        if isinstance(source, Archive) and source.is_run:
            # A run without elites may lose its best tree. On noisy costs, that one was just lucky.
            of_run = best_of(source.generations[::-1], 1)[:] if not problem.noisy else []
            records = [*source.best(), *of_run]
        for record in records:
            target = Target(pset, max_height=COMPILABLE_HEIGHT, rename=rename)
            yield from (tree for tree in target.bind_records([record], 1) if not target.lost)

    with seeded(0):  # a repair draws random numbers, which the search must not miss
        return in_turns(list(islice(of(source), most)) for source in sources)[:most]
