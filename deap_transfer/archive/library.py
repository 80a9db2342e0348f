"""The best trees of many runs, as one source."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, zip_longest
from typing import Any, NamedTuple, Self

import numpy as np

from deap_transfer.archive import migration, storage
from deap_transfer.archive.complement import complementary, varied
from deap_transfer.archive.records import Generation, History, Record, first_of_each
from deap_transfer.archive.target import Target
from deap_transfer.errors import InputError, require_count
from deap_transfer.io.documents import validate
from deap_transfer.io.files import StrPath
from deap_transfer.trees import constants
from deap_transfer.trees.grammar import as_sets
from deap_transfer.trees.limits import Limits, loosest
from deap_transfer.trees.randomness import seeded
from deap_transfer.trees.symbols import COMPILABLE_HEIGHT, Vocabulary, merged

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


class Library:
    """A bounded, varied set of good trees from many runs, each with its origin.

    It is a source like a run, but it has no best tree: fitness on different problems cannot be
    compared, so its trees only have an order.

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
    vocabularies
        The symbols of all the runs' primitive sets.
    weights
        The sign of the runs' fitness weights, or both signs if they differ.
    limits
        The loosest of the runs' limits on a tree, or None unless they are all known.
    """

    def __init__(
        self, runs: Iterable[Any] | Mapping[str, Any] = (), *, size: int = DEFAULT_SIZE
    ) -> None:
        require_count("size", size, most=MAX_SIZE)
        if not isinstance(runs, Iterable):
            raise InputError("a library starts from a list of runs, or a dict of them by name")
        self.size = int(size)
        self.vocabularies: tuple[Vocabulary, ...] = ()
        self.weights: tuple[float, ...] = ()
        self.limits: Limits | None = None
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
        if isinstance(run, Library):
            raise InputError("this is a library, not a run; use merge")
        history = getattr(getattr(run, "archive", run), "history", None)
        if not isinstance(history, History):
            raise InputError(f"a run is an Archive or a Result, not a {type(run).__name__}")
        origin = self._unused_name() if name is None else str(name)
        held = {entry.record.trees for entry in self.entries}
        entries = [Entry(each, origin, tier) for tier, each in enumerate(varied(history, count))]
        new = [entry for entry in entries if entry.record.trees not in held]
        self._take(history, history.final.weights[:1], [*new, *self.entries])
        return len(set(new).intersection(self.entries))

    def merge(self, other: Library) -> None:
        """Take in another library's trees, tier by tier and in turns with this one's."""
        if not isinstance(other, Library):
            raise InputError(f"merge takes a Library, not a {type(other).__name__}; use add")
        if other.entries:
            entries = filter(None, chain(*zip_longest(self.entries, other.entries)))
            self._take(other.history, other.weights, entries)

    def rank(self, problems: Sequence[Any], *, samples: int = 10, seed: int = 0) -> np.ndarray:
        """Try every tree on each `Problem`, and put first those that complement one another.

        Tier 0 then begins with the best all-round tree, and goes on with whichever tree most
        improves the best cost so far, summed over the problems. Each further tier does the same
        with the trees that are left. It takes trees x problems x `samples` evaluations, with
        one sample on a problem that is not noisy. If that is not known, two samples tell.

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
            sets = {tuple(as_sets(each.pset)): each.pset for each in problems}
            trees = {key: self._bound(pset) for key, pset in sets.items()}
            for problem in problems:
                score = partial(
                    problem.directed(self.weights).costs, trees[tuple(as_sets(problem.pset))], rng
                )
                costs = score(1 if problem.noisy is False else samples if problem.noisy else 2)
                if problem.noisy is None and not np.array_equal(costs[:, 0], costs[:, 1], True):
                    costs = score(samples)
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

    def _take(self, source: History, weights: Sequence[float], entries: Iterable[Entry]) -> None:
        ours, theirs = self.vocabularies, source.vocabularies
        if ours and len(ours) != len(theirs):
            raise InputError(
                f"the library's individuals have {len(ours)} tree(s), and these {len(theirs)}"
            )
        held, added = _variables(ours), _variables(theirs)
        if 2 * len(held & added) < min(len(held), len(added)):
            raise InputError(
                f"these trees are of another problem: they read {_some(added - held)}, and the "
                f"library's read {_some(held - added)}; keep a library for each problem"
            )
        self.vocabularies = tuple(map(merged, zip(ours, theirs, strict=True))) if ours else theirs
        known = [shown.known for shown in source.shown_limits] or [Limits()]
        limits = loosest([*known, *([self.limits or Limits()] if ours else [])])
        self.limits = None if limits == Limits() else limits
        self.weights = tuple(sorted({*self.weights, *np.sign(weights).tolist()}))
        self._hold(entries)

    def _hold(self, entries: Iterable[Entry]) -> None:
        """Keep the first entry of each tree, by tier, as far as there is room."""
        by_tier = sorted(entries, key=lambda entry: entry.tier)
        self.entries = tuple(first_of_each(by_tier, lambda entry: entry.record.trees))[: self.size]

    @property
    def history(self) -> History:
        """The trees as a run of one generation, in their order and without a fitness."""
        if not self.entries:
            raise InputError("the library is empty; add a run to it")
        individuals = (entry.record.trees for entry in self.entries)
        ranking = History.of_ranking(individuals, self.vocabularies, self.weights)
        return replace(ranking, limits=self.limits)

    @property
    def final(self) -> Generation:
        """The trees as one generation."""
        return self.history.final

    def best(self, count: int = 1) -> list[Record]:
        """Return the first trees, each with the fitness that it had in its run."""
        require_count("count", count, least=0)
        return [entry.record for entry in self.entries[:count]]

    def summary(self) -> dict[str, Any]:
        """Return the library's main facts as plain data, as `Archive.summary` does."""
        return self.history.summary()

    def to_data(self) -> dict[str, Any]:
        """Return the content of the library's file: that of an archive, with one more key."""
        entries = [
            {"origin": origin, "tier": tier, "fitness": storage.encode_numbers(record.fitness)}
            for record, origin, tier in self.entries
        ]
        own = FORMAT.header | {"size": self.size, "entries": entries}
        return storage.encode(self.history) | {"library": own}

    @classmethod
    def from_data(cls, data: Any) -> Self:
        """Check what `to_data` returned, and make a library of it."""
        from deap_transfer.archive.schema import LibraryData

        history = storage.decode(data)
        if "library" not in data:
            raise InputError("this is the archive of one run, not a library")
        FORMAT.check_header(data["library"])
        stored = validate(LibraryData, data["library"])
        library, records = cls(size=stored.size), list(history.final)
        if not len(records) == len(stored.entries) <= stored.size:
            raise InputError("the content is damaged: its trees and their origins do not match")
        entries = (
            Entry(record._replace(fitness=tuple(map(float, each.fitness))), each.origin, each.tier)
            for record, each in zip(records, stored.entries, strict=True)
        )
        library._take(history, history.final.weights, entries)
        return library

    def save(self, path: StrPath) -> None:
        """Write the library as JSON, atomically. A name that ends in ``.gz`` is compressed."""
        storage.FORMAT.write(path, self.to_data())

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read a library. It needs no primitive set."""
        return storage.FORMAT.read(path, cls.from_data)

    def __getstate__(self) -> dict[str, Any]:
        return self.to_data() if self.entries else FORMAT.header | {"size": self.size}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "format" not in state:
            vars(self).update(migration.pickled_library(state))
        elif "library" in state:
            vars(self).update(vars(Library.from_data(state)))
        else:
            vars(self).update(vars(Library(size=state["size"])))

    def __repr__(self) -> str:
        origins = {entry.origin for entry in self.entries}
        return f"<Library: {len(self.entries)} tree(s) of {len(origins)} run(s)>"


def _scores(problem: object) -> bool:
    return all(hasattr(problem, name) for name in ("pset", "costs", "noisy"))


def _variables(vocabularies: Iterable[Vocabulary]) -> set[str]:
    symbols = (s for each in vocabularies for row in each.symbols.values() for s in row)
    return {s.name for s in symbols if s.kind == "terminal" and not constants.is_constant(s.name)}


def _some(names: Iterable[str]) -> str:
    return ", ".join(sorted(names)[:4])
