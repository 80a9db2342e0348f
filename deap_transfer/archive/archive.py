"""Recording a source run."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from deap_transfer.archive import migration, storage
from deap_transfer.archive.library import Library
from deap_transfer.archive.ranking import Fitness, as_costs, is_usable
from deap_transfer.archive.recording import Key, Snapshot, read_fitness, read_keys
from deap_transfer.archive.records import Generation, History, Record, best_of, set_names
from deap_transfer.archive.target import Target
from deap_transfer.errors import InputError, require_count
from deap_transfer.io.documents import collector_paused
from deap_transfer.io.files import StrPath
from deap_transfer.trees import constants
from deap_transfer.trees.grammar import PrimitiveSets, as_sets, grammar_of
from deap_transfer.trees.limits import limits_in
from deap_transfer.trees.symbols import COMPILABLE_HEIGHT, Vocabulary


class Archive:
    """The trees and fitness of every generation of a GP run, as data.

    Pass it to a DEAP algorithm as ``halloffame=``, or call `update` once a generation.

    Parameters
    ----------
    pset
        The run's primitive set, or a list of them for individuals of several trees.
    halloffame
        A hall of fame to keep up to date as well. It is spared individuals with a NaN fitness,
        which would corrupt its order.
    keep
        Hold only this many of the latest generations.
    key
        Says what "best" means in place of the fitness: it takes an evaluated individual and
        returns one number, lower for a better one.

    Attributes
    ----------
    pset, key
        As given. They are None after loading or unpickling: an archive stores no functions.
        The numbers that `key` returned are stored.
    history
        All that is recorded so far.
    """

    pset: PrimitiveSets | None = None
    halloffame: Any = None
    key: Key | None = None

    def __init__(
        self,
        pset: PrimitiveSets,
        halloffame: Any = None,
        *,
        keep: int | None = None,
        key: Key | None = None,
    ) -> None:
        if key is not None and not callable(key):
            raise InputError("key must be a function that takes an individual and returns a number")
        _require_storable_constants(pset)
        self.pset, self.halloffame, self.key = pset, halloffame, key
        self.history = History(describe(pset), from_start=True)
        self.keep = keep

    @classmethod
    def from_history(cls, history: History, pset: PrimitiveSets | None = None) -> Self:
        """Make an archive of what another has recorded. It can go on recording."""
        archive = cls.__new__(cls)
        archive.history, archive.pset = history, pset
        return archive

    @classmethod
    def from_population(
        cls, population: Iterable[Any], pset: PrimitiveSets, *, key: Key | None = None
    ) -> Self:
        """Make an archive of the final population of a run that has already ended."""
        archive = cls(pset, key=key)
        archive.finish(population)
        return archive

    def update(self, population: Iterable[Any]) -> None:
        """Record one more generation, and any `gp.staticLimit` of the calling loop's toolbox."""
        self._record(list(population), finished=False)
        # A hall of fame is told nothing but the population, so the toolbox is looked up.
        caller = sys._getframe(1)
        limits = limits_in([*caller.f_locals.values()]) or limits_in([*caller.f_globals.values()])
        self.history = replace(self.history, limits=limits)

    def finish(self, population: Iterable[Any]) -> None:
        """Say what the run ended with, in place of the last generation that was recorded.

        Methods then take just this population, even if an earlier tree had a better fitness.
        """
        self._record(list(population), finished=True)

    def _record(self, individuals: list[Any], *, finished: bool) -> None:
        if not individuals:
            raise InputError("an empty population cannot be recorded")
        history = self.history
        if self.pset is not None:  # a set may grow or be renamed at any time
            history = replace(history, vocabularies=describe(self.pset))
        fitnesses, weights = read_fitness(individuals)
        if history.generations and weights != self.weights:
            raise InputError(
                f"the fitness weights changed from {self.weights} to {weights}; "
                "record each run in an archive of its own"
            )
        keys = self.key and read_keys(self.key, individuals, fitnesses)
        if keys is None and history.generations and _has_its_costs_as_keys(self.final):
            keys = as_costs(fitnesses, weights)
        if history.generations and (keys is None) != (self.final.keys is None):
            raise InputError(
                "all generations must be ranked alike; a key is not stored, so set archive.key "
                "again before you record more"
            )
        history = extended(history, individuals, fitnesses, weights, keys, replacing=finished)
        self.history = replace(history, finished=finished)
        if self.halloffame is not None:
            pairs = zip(individuals, fitnesses, strict=True)
            self.halloffame.update([each for each, fitness in pairs if is_usable(fitness)])

    @property
    def keep(self) -> int | None:
        """How many of the latest generations are held; None for all."""
        return self.history.keep

    @keep.setter
    def keep(self, count: int | None) -> None:
        if count is not None:
            require_count("keep", count)
        self.history = replace(self.history, keep=count)

    @property
    def vocabularies(self) -> tuple[Vocabulary, ...]:
        """Each primitive set's name, return type and symbols."""
        return self.history.vocabularies

    @property
    def generations(self) -> tuple[Generation, ...]:
        """The generations that are held, oldest first."""
        return self.history.generations

    @property
    def final(self) -> Generation:
        """The last generation."""
        return self.history.final

    @property
    def weights(self) -> tuple[float, ...]:
        """The run's fitness weights."""
        return self.final.weights if self.generations else ()

    @property
    def complete(self) -> bool:
        """Whether every generation of the run is held."""
        return self.history.complete

    def best(self, count: int = 1, generation: int | None = -1) -> list[Record]:
        """Return the best distinct individuals, best first.

        By default they are those of the last generation, and any better ones that the run lost on
        the way, unless each generation was scored on other samples. Another `generation` indexes
        `generations`, and None compares them all.
        """
        require_count("count", count, least=0)
        if generation is None:
            return list(best_of(self.generations, count)) if self.generations and count else []
        chosen = self.history.outcome if generation == -1 else self._generation(generation)
        return chosen.ranked(distinct=True)[:count]

    def whole_run(self, size: int | None = None) -> Archive:
        """Return an archive whose one generation is the best distinct individuals of all.

        The default `size` is the population's.
        """
        require_count("size", size := len(self.final) if size is None else size)
        best = best_of(self.generations or [self.final], size)
        return Archive.from_history(History(self.vocabularies, (best,)), self.pset)

    def _generation(self, index: int) -> Generation:
        if index == -1:
            return self.final
        held = len(self.generations)
        if not -held <= index < held:
            raise InputError(f"the archive holds {held} generation(s), so it has no {index}")
        return self.generations[index]

    def population(
        self,
        container: Callable[[Any], Any],
        pset: PrimitiveSets,
        generation: int = -1,
        *,
        rename: Mapping[str, str] | None = None,
    ) -> list[Any]:
        """Rebuild a generation as it was: in order, with its constants and its fitness.

        This is for going on with the same run. To seed another, use `init_population`.
        """
        target = Target(pset, max_height=COMPILABLE_HEIGHT, rename=rename)
        population = []
        for record in self._generation(generation):
            individual = target.wrap(container, target.bind_record(record))
            if record.fitness and hasattr(individual, "fitness"):
                individual.fitness.values = record.fitness
            population.append(individual)
        target.report()
        return population

    def summary(self) -> dict[str, Any]:
        """Return the archive's main facts as plain data."""
        return self.history.summary()

    def to_data(self) -> dict[str, Any]:
        """Return the content of the archive's file, as plain lists and dictionaries."""
        with collector_paused():
            return storage.encode(self.history)

    @classmethod
    def from_data(cls, data: Any) -> Any:
        """Check what `to_data` returned and make an archive of it, which can go on recording.

        The data of a library gives a `Library`.
        """
        if isinstance(data, dict) and "library" in data:
            return Library.from_data(data)
        return cls.from_history(storage.decode(data))

    def save(self, path: StrPath) -> None:
        """Write the archive as JSON, atomically. A name that ends in ``.gz`` is compressed."""
        storage.FORMAT.write(path, self.to_data())

    @classmethod
    def load(cls, path: StrPath) -> Any:
        """Read an archive, or a `Library`. It needs no primitive set and no `creator` classes."""
        return storage.FORMAT.read(path, cls.from_data)

    def __getstate__(self) -> dict[str, Any]:
        ours = ("history", "pset", "key")  # a set or a key with a lambda in it cannot be pickled
        return self.to_data() | {"others": {n: v for n, v in vars(self).items() if n not in ours}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "format" in state:
            vars(self).update(state["others"], history=storage.decode(state))
            return
        self.history, self.halloffame = migration.pickled_history(state), state["halloffame"]
        if state.get("_library"):
            migration.become(
                self, Library.from_data(self.to_data() | {"library": state["_library"]})
            )

    def __repr__(self) -> str:
        size = f" of {len(self.final)} individuals" if self.generations else ""
        return f"<Archive: {len(self.generations)} generation(s){size}>"


def describe(pset: PrimitiveSets) -> tuple[Vocabulary, ...]:
    """Describe a primitive set, or each of a list, as data."""
    return tuple(grammar_of(each).vocabulary() for each in as_sets(pset))


def _has_its_costs_as_keys(generation: Generation) -> bool:
    """Tell whether a generation's keys only repeat its fitness, as after `train`."""
    costs = as_costs(generation.fitnesses, generation.weights)
    return generation.keys is not None and np.array_equal(costs, generation.keys, equal_nan=True)


def extended(
    history: History,
    individuals: Sequence[Any],
    fitnesses: Sequence[Fitness],
    weights: tuple[float, ...],
    keys: Fitness | None = None,
    *,
    replacing: bool = False,
) -> History:
    """Return a history with one more generation, or with another last one if `replacing`."""
    first, n_sets = individuals[0], len(history.vocabularies)
    columns: list[Sequence[Any]] = [individuals]
    if n_sets > 1 or (isinstance(first, list) and first and isinstance(first[0], list)):
        if any(len(individual) != n_sets for individual in individuals):
            raise InputError(
                f"each individual must hold one tree for each of the archive's {n_sets} "
                "primitive set(s); for ADFs, give the archive the list of all the sets"
            )
        columns = list(zip(*individuals, strict=True))
    earlier = history.generations
    number = earlier[-1].number + (not replacing) if earlier else 0
    trees = tuple(map(Snapshot, columns, history.vocabularies))
    names = set_names(history.vocabularies)
    new = Generation(number, trees, tuple(fitnesses), weights, names, keys)
    held = (*(earlier[:-1] if replacing else earlier), new)[-(history.keep or 0) :]
    from_start = history.from_start and (bool(earlier) or not replacing)
    return replace(history, generations=held, from_start=from_start)


def _require_storable_constants(pset: PrimitiveSets) -> None:
    """Refuse, before the run, an ephemeral whose values the archive would lose."""
    for grammar in map(grammar_of, as_sets(pset)):
        for ephemeral in grammar.ephemerals:
            for value in grammar.samples(ephemeral):
                if constants.spell(value) is None:
                    raise InputError(
                        f"the ephemeral {ephemeral.symbol} draws {value!r:.40}, which cannot be "
                        "recorded; let it draw numbers, strings, or tuples or arrays of these"
                    )
