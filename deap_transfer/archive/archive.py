"""A recorded source run."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, Self

from deap_transfer.archive import storage
from deap_transfer.archive.ranking import MOST_PARETO_OBJECTIVES, is_usable
from deap_transfer.archive.recording import Key, OffspringWatch, Snapshot, read_fitness, read_keys
from deap_transfer.archive.records import Generation, Record, best_of
from deap_transfer.archive.target import Target
from deap_transfer.errors import InputError, require_count, warn
from deap_transfer.io.documents import collector_paused
from deap_transfer.io.files import StrPath
from deap_transfer.trees.grammar import Grammar, PrimitiveSets, as_sets
from deap_transfer.trees.symbols import COMPILABLE_HEIGHT, Symbol, Vocabulary


class Archive:
    """The trees and fitness of every generation of a GP run, as data.

    Pass it to a DEAP algorithm as ``halloffame=``, or call `update` once a generation.

    Parameters
    ----------
    pset
        The run's primitive set, or a list of them for ADF individuals.
    halloffame
        A hall of fame to keep up to date as well. It is spared individuals with a NaN fitness,
        which would corrupt its order.
    keep
        Hold only this many of the latest generations.
    key
        Says what "best" means in place of the fitness: it takes an evaluated individual and
        returns one number, lower for a better one. With an error for each test case, as in
        lexicase selection, pass ``lambda individual: sum(individual.fitness.values)``.

    Attributes
    ----------
    pset, key
        As given. They are None after loading or unpickling: an archive stores no functions.
        The numbers that `key` returned are stored.
    vocabularies
        Each primitive set's name, return type and symbols.
    is_run
        False for a `Library`, whose first tree is not the result of an earlier run.
    """

    key: Key | None = None
    is_run = True
    _library: Any = None  # the rest of a library's file, if this was read from one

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
        self._start(_describe(pset), keep)
        self.pset, self.halloffame, self.key = pset, halloffame, key

    def _start(self, vocabularies: Sequence[Vocabulary], keep: int | None) -> None:
        if keep is not None:
            require_count("keep", keep)
        self.pset = self.halloffame = None
        self.vocabularies = tuple(vocabularies)
        self.keep = keep
        self._generations: list[Generation] = []
        self._from_start = True
        self._offspring = False
        self._watch: OffspringWatch | None = None

    @classmethod
    def from_population(
        cls, population: Iterable[Any], pset: PrimitiveSets, *, key: Key | None = None
    ) -> Self:
        """Make an archive of the final population of a run that has already ended."""
        archive = cls(pset, key=key)
        archive.finish(population)
        return archive

    def update(self, population: Iterable[Any]) -> None:
        """Record one more generation."""
        individuals = population if isinstance(population, list) else list(population)
        self._add(individuals)
        if self._watch is None:
            self._watch = OffspringWatch(individuals)
        else:
            self._watch.see(individuals)
        self._update_hall_of_fame(individuals)

    def finish(self, population: Iterable[Any]) -> None:
        """Set the final generation, in place of the last one recorded.

        Call it after `eaMuPlusLambda` and `eaMuCommaLambda`, which report only their offspring.
        """
        individuals = list(population)
        number = self._generations[-1].number if self._generations else 0
        final = self._record(individuals, number)
        self._from_start &= bool(self._generations)
        self._generations[-1:] = [final]
        self._watch, self._offspring = None, False
        self._update_hall_of_fame(individuals)

    def _add(self, individuals: list[Any]) -> None:
        number = self._generations[-1].number + 1 if self._generations else 0
        self._generations.append(self._record(individuals, number))
        self._keep_last(self.keep)

    def _keep_last(self, count: int | None) -> None:
        if count is not None:
            self._generations = self._generations[-count:]

    def _record(self, individuals: list[Any], number: int) -> Generation:
        if not individuals:
            raise InputError("an empty population cannot be recorded")
        if self.pset is not None:
            self.vocabularies = _describe(self.pset)  # a set may grow or be renamed at any time
        first, n_sets = individuals[0], len(self.vocabularies)
        columns: list[Sequence[Any]] = [individuals]
        if n_sets > 1 or (isinstance(first, list) and first and isinstance(first[0], list)):
            if any(len(individual) != n_sets for individual in individuals):
                raise InputError(
                    f"each individual must hold one tree for each of the archive's {n_sets} "
                    "primitive set(s); for ADFs, give the archive the list of all the sets"
                )
            columns = list(zip(*individuals, strict=True))
        fitnesses, weights = read_fitness(individuals)
        if self._generations and weights != self.weights:
            raise InputError(
                f"the fitness weights changed from {self.weights} to {weights}; "
                "record each run in an archive of its own"
            )
        if self._generations and (self.key is None) != (self.final.keys is None):
            raise InputError(
                "all generations must be ranked alike; a key is not stored, so set archive.key "
                "again before you record more"
            )
        keys = self.key and read_keys(self.key, individuals, fitnesses)
        self._library = None  # which describes the trees as they were read
        trees = tuple(map(Snapshot, columns, self.vocabularies))
        names = tuple(vocabulary.name for vocabulary in self.vocabularies)
        return Generation(number, trees, fitnesses, weights, names, keys)

    def _update_hall_of_fame(self, individuals: list[Any]) -> None:
        if self.halloffame is not None:
            pairs = zip(individuals, self._generations[-1].fitnesses, strict=True)
            self.halloffame.update([each for each, fitness in pairs if is_usable(fitness)])

    @property
    def generations(self) -> tuple[Generation, ...]:
        """The generations that are held, oldest first."""
        return tuple(self._generations)

    @property
    def final(self) -> Generation:
        """The last generation."""
        if not self._generations:
            raise InputError(
                "the archive is empty; pass it to the algorithm as halloffame=, "
                "or call archive.update(population)"
            )
        return self._generations[-1]

    @property
    def weights(self) -> tuple[float, ...]:
        """The run's fitness weights."""
        return self._generations[-1].weights if self._generations else ()

    @property
    def complete(self) -> bool:
        """Whether every generation of the run is held."""
        return self._from_start and all(first.number == 0 for first in self._generations[:1])

    def best(self, count: int = 1, generation: int | None = -1) -> list[Record]:
        """Return the best distinct individuals of a generation, best first.

        `generation` indexes `generations`. None compares them all, which makes sense only if
        fitness was measured in the same way throughout.
        """
        require_count("count", count, least=0)
        self._warn_if_misranked()
        if generation is not None:
            return self._generation(generation).ranked(distinct=True)[:count]
        return list(best_of(self._generations, count)) if self._generations and count else []

    def whole_run(self, size: int | None = None) -> Archive:
        """Return an archive whose one generation is the best distinct individuals of all.

        Give it to a method that would otherwise see only the final generation, which may have lost
        the best tree: ``FullTree(archive.whole_run())``. The default `size` is the population's.
        """
        require_count("size", size := len(self.final) if size is None else size)
        merged = Archive.__new__(Archive)
        merged._start(self.vocabularies, None)
        merged.pset, merged.is_run, merged._from_start = self.pset, self.is_run, False
        merged._generations = [best_of(self._generations or [self.final], size)]
        return merged

    def _generation(self, index: int) -> Generation:
        if index == -1:
            return self.final
        held = len(self._generations)
        if not -held <= index < held:
            raise InputError(f"the archive holds {held} generation(s), so it has no {index}")
        return self._generations[index]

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
            individual = target._checked(container(target.bind_record(record)))
            if record.fitness and hasattr(individual, "fitness"):
                individual.fitness.values = record.fitness
            population.append(individual)
        target.report()
        return population

    def summary(self) -> dict[str, Any]:
        """Return the archive's main facts as plain data."""
        columns = chain.from_iterable(generation.trees for generation in self._generations)
        best = self.final.at_rank(0)
        return {
            "generations": len(self._generations),
            "complete": self.complete,
            "population": len(self.final),
            "distinct_trees": len(set(chain.from_iterable(columns))),
            "weights": list(self.weights),
            "symbols": list(dict.fromkeys(map(str, self._symbols()))),
            "best_fitness": list(best.fitness),
            "best": str(best),
        }

    def _symbols(self) -> Iterable[Symbol]:
        return chain(*(row for each in self.vocabularies for row in each.symbols.values()))

    def _holds_offspring(self) -> bool:
        return self._offspring or (self._watch is not None and self._watch.holds_offspring)

    def warn_if_unfinished(self) -> None:
        """Warn if the last record seems to hold offspring rather than the final population."""
        if self._holds_offspring():
            warn(
                "the archive's last generation looks like offspring, as the mu/lambda algorithms "
                "report them, so it may lack the best trees; call archive.finish(population) "
                "after the run",
                stacklevel=3,
            )

    def _is_misranked(self) -> bool:
        """Tell whether Pareto ranking has too many objectives to tell good trees from bad."""
        return len(self.weights) > MOST_PARETO_OBJECTIVES and self.final.keys is None

    def _warn_if_misranked(self) -> None:
        if self._is_misranked():
            warn(
                f"with {len(self.weights)} objectives, Pareto ranking may put poor trees first; "
                "say what is best, as in Archive(pset, key=lambda ind: -sum(ind.fitness.wvalues))",
                stacklevel=3,
            )

    def to_data(self) -> dict[str, Any]:
        """Return the content of the archive's file, as plain lists and dictionaries."""
        state = (self.keep, self._from_start, self._holds_offspring())
        data = storage.encode(storage.Content(self.vocabularies, self._generations, *state))
        return data if self._library is None else data | {"library": self._library}

    @classmethod
    def from_data(cls, data: Any) -> Self:
        """Check what `to_data` returned and make an archive of it, which can go on recording."""
        content = storage.decode(data)
        archive = cls.__new__(cls)
        archive._start(content.vocabularies, content.keep)
        archive._generations = list(content.generations)
        archive._from_start, archive._offspring = content.from_start, content.offspring
        archive.is_run, archive._library = "library" not in data, data.get("library")
        return archive

    def save(self, path: StrPath) -> None:
        """Write the archive as JSON, atomically. A name that ends in ``.gz`` is compressed."""
        advice = "; record fewer generations with Archive(pset, keep=...)"
        with collector_paused():
            storage.FORMAT.write(path, self.to_data(), advice)
        self.warn_if_unfinished()

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read an archive. It needs no primitive set and no `creator` classes."""
        return storage.FORMAT.read(path, cls.from_data)

    def __getstate__(self) -> dict[str, Any]:
        # A set with a lambda in it cannot be pickled.
        left_behind = dict.fromkeys(["pset", "key", "_watch"])
        return self.__dict__ | left_behind | {"_offspring": self._holds_offspring()}

    def __repr__(self) -> str:
        size = f" of {len(self.final)} individuals" if self._generations else ""
        return f"<Archive: {len(self._generations)} generation(s){size}>"


def _describe(pset: PrimitiveSets) -> tuple[Vocabulary, ...]:
    return tuple(Grammar(each).vocabulary() for each in as_sets(pset))
