"""The best trees of many runs, as one source."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from typing import Any, NamedTuple, Self

import numpy as np

from deap_transfer.archive import storage
from deap_transfer.archive.archive import Archive
from deap_transfer.archive.complement import complementary, varied
from deap_transfer.archive.records import Generation, Record
from deap_transfer.archive.target import Target
from deap_transfer.errors import InputError, require_count
from deap_transfer.io.documents import validate
from deap_transfer.trees.randomness import seeded
from deap_transfer.trees.symbols import COMPILABLE_HEIGHT, Tree, Vocabulary, merged

FORMAT = replace(storage.FORMAT, title="library", name="deap_transfer.library", version=1)
DEFAULT_SIZE, MAX_SIZE = 500, 20_000
TREES_PER_RUN = 8


class Entry(NamedTuple):
    """One tree of a library.

    Attributes
    ----------
    record
        The tree, with the fitness that it had in its run.
    origin
        The name of that run.
    tier
        Lower tiers are offered first and dropped last. A run's best tree enters in tier 0, its
        next in tier 1, and so on.
    """

    record: Record
    origin: str
    tier: int


class Library(Archive):
    """A bounded, varied set of good trees from many runs, each with its origin.

    It is an `Archive` of one generation, so it goes wherever an archive does. Fitness on different
    problems cannot be compared, so in that generation a tree's fitness is only its place.

    Parameters
    ----------
    runs
        Archives or results to `add`, as a list or by name.
    size
        The most trees to hold.

    Attributes
    ----------
    entries
        Every tree as ``(record, origin, tier)``, in the order in which they are offered.
    """

    is_run = False

    def __init__(
        self, runs: Iterable[Any] | Mapping[str, Any] = (), *, size: int = DEFAULT_SIZE
    ) -> None:
        require_count("size", size, most=MAX_SIZE)
        if not isinstance(runs, Iterable):
            raise InputError("a library starts from a list of runs, or a dict of them by name")
        self._start((), None)
        self.size, self._maximised = int(size), False
        self.entries: tuple[Entry, ...] = ()
        for name, run in runs.items() if isinstance(runs, Mapping) else ((None, r) for r in runs):
            self.add(run, name)

    def add(self, run: Any, name: str | None = None, *, count: int = TREES_PER_RUN) -> int:
        """Take up to `count` trees of a run, and return how many of them were new.

        `run` is an `Archive` or a `Result`. Its best tree comes first. The others are those of its
        good trees that have the fewest subtrees in common. A full library drops its highest tier,
        the oldest first.
        """
        require_count("count", count)
        archive = getattr(run, "archive", run)
        if not isinstance(archive, Archive):
            raise InputError(f"a run is an Archive or a Result, not a {type(run).__name__}")
        if not archive.is_run:
            raise InputError("this is a library, not a run; use merge")
        archive.warn_if_unfinished()
        origin = self._unused_name() if name is None else str(name)
        held = {entry.record.trees for entry in self.entries}
        entries = [Entry(each, origin, tier) for tier, each in enumerate(varied(archive, count))]
        new = [entry for entry in entries if entry.record.trees not in held]
        self._take(archive, [*new, *self.entries])
        return len(set(new).intersection(self.entries))

    def merge(self, other: Library) -> None:
        """Take in another library's trees, tier by tier and in turns with this one's."""
        if not isinstance(other, Library):
            raise InputError(f"merge takes a Library, not a {type(other).__name__}; use add")
        if other.entries:
            self._take(other, filter(None, chain(*zip_longest(self.entries, other.entries))))

    def rank(self, problems: Sequence[Any], *, samples: int = 10, seed: int = 0) -> np.ndarray:
        """Try every tree on each `Problem`, and put first those that complement one another.

        Tier 0 then begins with the best all-round tree, and goes on with whichever tree most
        improves the best cost so far, summed over the problems. Each further tier does the same
        with the trees that are left. It takes trees x problems x `samples` evaluations, with
        one sample on a problem that is not noisy.

        Returns
        -------
        numpy.ndarray
            The mean costs as ``[tree, problem]``, in the new order.
        """
        require_count("samples", samples)
        require_count("the seed", seed, least=0)
        if not isinstance(problems, Sequence) or not problems or not all(map(_scores, problems)):
            raise InputError("rank takes a list of at least one Problem")
        rng, columns = np.random.default_rng(seed), []
        with seeded(int(seed)):
            trees = {pset: self._bound(pset) for pset in dict.fromkeys(p.pset for p in problems)}
            for problem in problems:
                costs = problem.costs(trees[problem.pset], rng, samples if problem.noisy else 1)
                columns.append(np.mean(costs, axis=1))
        table = np.column_stack(columns)
        places = complementary(table)
        self._hold(self.entries[index]._replace(tier=tier) for index, tier in places)
        return table[[index for index, _ in places]]

    def _bound(self, pset: Any) -> list[Any]:
        target = Target(pset, max_height=COMPILABLE_HEIGHT)
        trees = list(map(target.bind_record, self.final))
        target.report()
        return trees

    def _unused_name(self) -> str:
        origins = {entry.origin for entry in self.entries}
        names = (f"run {number}" for number in range(len(origins) + 1, 2 * len(origins) + 2))
        return next(name for name in names if name not in origins)

    def _take(self, source: Archive, entries: Iterable[Entry]) -> None:
        ours, theirs = self.vocabularies, source.vocabularies
        if ours and len(ours) != len(theirs):
            raise InputError(
                f"the library's individuals have {len(ours)} tree(s), and these {len(theirs)}"
            )
        self.vocabularies = tuple(map(merged, zip(ours, theirs, strict=True))) if ours else theirs
        self._maximised |= any(weight > 0 for weight in source.weights[:1])
        self._hold(entries)

    def _hold(self, entries: Iterable[Entry]) -> None:
        """Keep the first entry of each tree, by tier, and show them as the one generation."""
        first: dict[tuple[Tree, ...], Entry] = {}
        for entry in sorted(entries, key=lambda entry: entry.tier):
            first.setdefault(entry.record.trees, entry)
        self.entries = tuple(first.values())[: self.size]
        # The weight keeps the runs' direction, so that a target that forgets to maximise is told.
        weight = 1.0 if self._maximised else -1.0
        places = tuple((-weight * place,) for place in range(1, len(self.entries) + 1))
        columns = tuple(zip(*(entry.record.trees for entry in self.entries), strict=True))
        generation = Generation(0, columns, places, (weight,), _names(self.vocabularies))
        self._generations = [generation] if self.entries else []

    @property
    def final(self) -> Generation:
        """The trees as one generation."""
        if not self.entries:
            raise InputError("the library is empty; add a run to it")
        return self._generations[0]

    def _record(self, *_: Any, **__: Any) -> Generation:
        raise InputError("a library records no run; record it in an Archive, and add that")

    def to_data(self) -> dict[str, Any]:
        """Return the content of the library's file: that of an archive, with one more key."""
        entries = [
            {
                "origin": origin,
                "tier": tier,
                "fitness": [each if math.isfinite(each) else repr(each) for each in record.fitness],
            }
            for record, origin, tier in self.entries
        ]
        self.final  # noqa: B018 - raises if the library is empty
        own = FORMAT.header | {"size": self.size, "entries": entries}
        return super().to_data() | {"library": own}

    @classmethod
    def from_data(cls, data: Any) -> Self:
        """Check what `to_data` returned, and make a library of it."""
        from deap_transfer.archive.schema import LibraryData

        archive = Archive.from_data(data)
        if archive.is_run:
            raise InputError("this is the archive of one run, not a library")
        FORMAT.check_header(data["library"])
        stored = validate(LibraryData, data["library"])
        library, records = cls(size=stored.size), list(archive.final)
        if not len(records) == len(stored.entries) <= stored.size:
            raise InputError("the content is damaged: its trees and their origins do not match")
        entries = (
            Entry(record._replace(fitness=tuple(map(float, each.fitness))), each.origin, each.tier)
            for record, each in zip(records, stored.entries, strict=True)
        )
        library._take(archive, entries)
        return library

    def __repr__(self) -> str:
        origins = {entry.origin for entry in self.entries}
        return f"<Library: {len(self.entries)} tree(s) of {len(origins)} run(s)>"


def _scores(problem: object) -> bool:
    return all(hasattr(problem, name) for name in ("pset", "costs", "noisy"))


def _names(vocabularies: Iterable[Vocabulary]) -> tuple[str, ...]:
    return tuple(vocabulary.name for vocabulary in vocabularies)
