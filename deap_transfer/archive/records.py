"""What an archive holds: a history of generations of records."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, islice
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar, overload

import numpy as np

from deap_transfer.archive.ranking import Fitness, best_first, is_usable, levels
from deap_transfer.errors import InputError
from deap_transfer.trees.limits import Limits, ShownLimits, loosest
from deap_transfer.trees.symbols import Symbol, Tree, Vocabulary

T = TypeVar("T")

_FEWEST_TO_JUDGE = 20  # fewer individuals show neither limits nor how they were scored
_GENERATIONS_MEASURED, _TREES_CHECKED = 10, 100
_EXCEPTIONS = 0.25  # if more of the distinct trees pass a limit, it was not in force


class Record(NamedTuple):
    """One recorded individual.

    Attributes
    ----------
    trees
        One tree, or one for each primitive set of an ADF individual.
    fitness
        The fitness values, empty if they were not set.
    set_names
        The name of each tree's primitive set.
    """

    trees: tuple[Tree, ...]
    fitness: Fitness
    set_names: tuple[str, ...]

    @property
    def tree(self) -> Tree:
        """The main tree."""
        return self.trees[0]

    def __str__(self) -> str:
        if len(self.trees) == 1:
            return str(self.tree)
        named = zip(self.set_names, self.trees, strict=True)
        return "; ".join(f"{name if name.isidentifier() else repr(name)}: {t}" for name, t in named)


@dataclass(frozen=True, eq=False)
class Generation:
    """One recorded generation.

    `number` counts from 0, dropped generations included. `keys` holds each individual's value of
    the archive's `key`, if it has one.
    """

    number: int
    trees: tuple[Sequence[Tree], ...] = field(repr=False)  # [primitive set][individual]
    fitnesses: tuple[Fitness, ...] = field(repr=False)
    weights: tuple[float, ...]
    set_names: tuple[str, ...]
    keys: tuple[float, ...] | None = field(default=None, repr=False)

    def __len__(self) -> int:
        return len(self.fitnesses)

    @overload
    def __getitem__(self, index: int) -> Record: ...
    @overload
    def __getitem__(self, index: slice) -> list[Record]: ...
    def __getitem__(self, index: int | slice) -> Record | list[Record]:
        if isinstance(index, slice):
            return list(self)[index]
        trees = tuple([column[index] for column in self.trees])
        return Record(trees, self.fitnesses[index], self.set_names)

    def __iter__(self) -> Iterator[Record]:
        rows = zip(zip(*self.trees, strict=True), self.fitnesses, strict=True)
        return (Record(trees, fitness, self.set_names) for trees, fitness in rows)

    @cached_property
    def _order(self) -> list[int]:
        return best_first(*_criteria([self]))

    def ranked(self, *, distinct: bool = False) -> list[Record]:
        """Return the records, best first. With `distinct`, equal trees appear once."""
        records = list(map(list(self).__getitem__, self._order))
        return without_repeats(records) if distinct else records

    def holding(self, records: Sequence[Record]) -> Generation:
        """Return this generation with only some of its records, and without keys."""
        trees, fitnesses, _ = zip(*records, strict=True)
        return replace(self, trees=tuple(zip(*trees, strict=True)), fitnesses=fitnesses, keys=None)

    def at_rank(self, rank: int) -> Record:
        """Return one record by its rank; 0 is the best."""
        return self[self._order[rank]]


def _criteria(generations: Sequence[Generation]) -> tuple[list[Fitness], Sequence[float]]:
    """Return the values that rank all their individuals, and the weights: keys, or else fitness."""
    if generations[0].keys is not None:
        return [(key,) for each in generations for key in each.keys or ()], (-1.0,)
    return [f for each in generations for f in each.fitnesses], generations[0].weights


def _places(generations: Sequence[Generation]) -> list[tuple[Generation, int]]:
    return [(each, index) for each in generations for index in range(len(each))]


def _gathered(places: Sequence[tuple[Generation, int]], like: Generation) -> Generation:
    """Return individuals of several generations as one generation."""
    return replace(
        like,
        trees=tuple(zip(*(each[index].trees for each, index in places), strict=True)),
        fitnesses=tuple(each.fitnesses[index] for each, index in places),
        keys=like.keys and tuple(each.keys[index] for each, index in places if each.keys),
    )


def best_of(generations: Sequence[Generation], count: int) -> Generation:
    """Return the `count` best distinct individuals of several generations, as one generation."""
    ranked = map(_places(generations).__getitem__, best_first(*_criteria(generations)))
    distinct = first_of_each(ranked, lambda place: place[0][place[1]].trees)
    return _gathered(list(islice(distinct, count)), generations[-1])


def first_of_each(items: Iterable[T], key: Callable[[T], Hashable]) -> Iterator[T]:
    """Yield the items whose key has not come before."""
    seen = set()
    for item in items:
        if (mark := key(item)) not in seen:
            seen.add(mark)
            yield item


def without_repeats(records: Iterable[Record]) -> list[Record]:
    """Keep the first record of each distinct individual."""
    return list(first_of_each(records, attrgetter("trees")))


@dataclass(frozen=True, eq=False)
class History:
    """A run as it was recorded so far. Unlike an `Archive`, it never changes.

    Attributes
    ----------
    keep
        How many of the latest generations are held, or None for all.
    from_start
        Whether recording began with generation 0.
    finished
        Whether the last generation is known to be what the run ended with.
    limits
        The run's limits on a tree, if they are known.
    """

    vocabularies: tuple[Vocabulary, ...]
    generations: tuple[Generation, ...] = ()
    keep: int | None = None
    from_start: bool = False
    finished: bool = True
    limits: Limits | None = None

    @classmethod
    def of_ranking(
        cls,
        individuals: Iterable[tuple[Tree, ...]],
        vocabularies: Sequence[Vocabulary],
        weights: tuple[float, ...] = (),
    ) -> History:
        """Return one generation of individuals that have no fitness, and so keep their order."""
        columns, names = tuple(zip(*individuals, strict=True)), set_names(vocabularies)
        ranking = Generation(0, columns, ((),) * len(columns[0]), weights, names)
        return cls(tuple(vocabularies), (ranking,), from_start=True)

    @property
    def final(self) -> Generation:
        """The last generation."""
        if not self.generations:
            raise InputError(
                "the archive is empty; pass it to the algorithm as halloffame=, "
                "or call archive.update(population)"
            )
        return self.generations[-1]

    @property
    def complete(self) -> bool:
        """Whether every generation of the run is held."""
        return self.from_start and all(first.number == 0 for first in self.generations[:1])

    @property
    def symbols(self) -> Iterator[Symbol]:
        """The symbols of the primitive sets, some of them more than once."""
        return chain(*(row for each in self.vocabularies for row in each.symbols.values()))

    def summary(self) -> dict[str, Any]:
        """Return the main facts as plain data."""
        columns = chain.from_iterable(generation.trees for generation in self.generations)
        best = self.outcome.at_rank(0)
        return {
            "generations": len(self.generations),
            "complete": self.complete,
            "population": len(self.final),
            "distinct_trees": len(set(chain.from_iterable(columns))),
            "weights": list(self.final.weights),
            "symbols": list(dict.fromkeys(map(str, self.symbols))),
            "best_fitness": list(best.fitness),
            "best": str(best),
        }

    @cached_property
    def outcome(self) -> Generation:
        """The last generation, with any better trees of earlier ones in place of its worst.

        `eaSimple` can lose its best tree, and the mu/lambda algorithms report only offspring.
        """
        final = self.final
        if self.finished or len(self.generations) == 1 or self._is_too_small():
            return final
        generations = self.generations[::-1]
        values, weights = _criteria(generations)
        level, held = levels(values, weights), set(values[: len(final)])
        as_good = np.flatnonzero(level <= np.fmin(level[: len(final)], np.inf).min())
        lost = [index for index in as_good.tolist() if values[index] not in held]
        if not lost or self._is_noisy():
            return final
        places = _places(generations)
        best = best_of([_gathered([places[index] for index in lost], final)], len(final))
        pool = [best, final]
        kept = best_first(*_criteria(pool))[: len(final)]
        return _gathered(list(map(_places(pool).__getitem__, kept)), final)

    def _is_too_small(self) -> bool:
        return sum(map(len, self.generations)) < _FEWEST_TO_JUDGE

    def _is_noisy(self) -> bool:
        """Tell whether equal trees differ in fitness. The run's best was then just its luckiest."""
        seen: dict[tuple[Tree, ...], Fitness] = {}
        records = (record for each in reversed(self.generations) for record in each)
        return any(seen.setdefault(t, f) != f for t, f, _ in records if is_usable(f))

    @cached_property
    def shown_limits(self) -> tuple[ShownLimits, ...]:
        """What the run shows of its limits on each tree of an individual. A few trees show none."""
        if self.limits is None and self._is_too_small():
            return ()
        return tuple(map(self._shown_limits, range(len(self.vocabularies))))

    def _shown_limits(self, slot: int) -> ShownLimits:
        first, *later = self.generations
        step = len(later) // _GENERATIONS_MEASURED + 1
        measured = [self.outcome, *(later[::-step] if self.limits is None else [])]
        trees = list(dict.fromkeys(tree for each in measured for tree in each.trees[slot]))
        # `gp.staticLimit` checks only what is bred, so copies of generation 0 may break it.
        unchecked = set(first.trees[slot] if first.number == 0 else ())
        bred, known = [tree for tree in trees if tree not in unchecked], self.limits

        def reached() -> Limits:
            return loosest(map(Limits.of, bred or trees))

        # A few trees pass even a true limit: the result by the line that was fitted to it, and
        # others where `gp.staticLimit` returned one parent twice and mutation then changed both.
        result, some = self.outcome.at_rank(0).trees[slot], bred[:_TREES_CHECKED]
        exceptions = [t for t in some if known and t != result and not known.allow(t)]
        if known is None or len(exceptions) > _EXCEPTIONS * len(some):
            return ShownLimits(reached())
        safe = known._replace(height=known.height or reached().height)
        is_result = self.finished and self.final.keys is not None
        return ShownLimits(loosest([safe, Limits.of(result)]) if is_result else safe, known)


def set_names(vocabularies: Iterable[Vocabulary]) -> tuple[str, ...]:
    """Return the name of each primitive set."""
    return tuple(vocabulary.name for vocabulary in vocabularies)
