"""What an archive holds: generations of records."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, overload

from deap_transfer.archive.ranking import Fitness, best_first
from deap_transfer.trees.symbols import Tree
from deap_transfer.trees.symbols import Vocabulary as Vocabulary  # where older pickles look for it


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
        return _best_first([self])

    def ranked(self, *, distinct: bool = False) -> list[Record]:
        """Return the records, best first. With `distinct`, equal trees appear once."""
        records = list(map(list(self).__getitem__, self._order))
        return without_repeats(records) if distinct else records

    def at_rank(self, rank: int) -> Record:
        """Return one record by its rank; 0 is the best."""
        return self[self._order[rank]]


def _best_first(generations: Sequence[Generation]) -> list[int]:
    """Rank all their individuals, numbered in one row: by key if they have one, else by fitness."""
    if generations[0].keys is not None:
        return best_first([(key,) for each in generations for key in each.keys or ()], (-1.0,))
    return best_first([f for each in generations for f in each.fitnesses], generations[0].weights)


def best_of(generations: Sequence[Generation], count: int) -> Generation:
    """Return the `count` best distinct individuals of several generations, as one generation."""
    places = [(each, index) for each in generations for index in range(len(each))]
    found: dict[tuple[Tree, ...], tuple[Generation, int]] = {}
    for generation, index in map(places.__getitem__, _best_first(generations)):
        if len(found) == count:
            break
        found.setdefault(generation[index].trees, (generation, index))
    return replace(
        generations[-1],
        trees=tuple(zip(*found, strict=True)),
        fitnesses=tuple(each.fitnesses[index] for each, index in found.values()),
        keys=generations[-1].keys and tuple(g.keys[i] for g, i in found.values() if g.keys),
    )


def without_repeats(records: Sequence[Record]) -> list[Record]:
    """Keep the first record of each distinct individual."""
    first: dict[tuple[Tree, ...], Record] = {}
    for record in records:
        first.setdefault(record.trees, record)
    return list(first.values())
