"""A whole GP run on a `Problem`: seeded, recorded and resumable."""

from __future__ import annotations

import copy
import gc
import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from deap import gp, tools

from deap_transfer.archive import Archive
from deap_transfer.errors import InputError, require_count
from deap_transfer.io.files import StrPath
from deap_transfer.methods import Method
from deap_transfer.methods.population import init_population
from deap_transfer.search import variation
from deap_transfer.search.checkpoint import Checkpoint, State
from deap_transfer.search.evolution import evolve
from deap_transfer.search.individuals import Individual, random_subtrees, random_trees, set_costs
from deap_transfer.search.problem import Problem, Stream, Trees, require_problem, sample_stream
from deap_transfer.search.settings import Settings
from deap_transfer.trees.randomness import seeded

Row = dict[str, Any]


@dataclass(frozen=True)
class Result:
    """What a run found.

    Attributes
    ----------
    best
        The last generation's best tree in training. Fitness on different samples cannot be
        compared, so earlier generations do not compete.
    test_cost
        Its mean cost on the problem's test set, or None if there is none.
    archive
        The run's generations, for a later run to learn from.
    logbook
        A row a generation: ``gen``, ``evaluations`` (trees x samples so far), the ``best`` and
        ``mean`` training cost, and the mean ``size`` of a tree.
    champions
        Each generation's best tree in training.
    seconds
        The run's wall time without the test, summed over resumes.
    """

    best: gp.PrimitiveTree
    test_cost: float | None
    archive: Archive
    logbook: tools.Logbook = field(repr=False)
    champions: Sequence[gp.PrimitiveTree] = field(repr=False)
    seconds: float = field(default=0.0, compare=False)

    def __str__(self) -> str:
        last = self.logbook[-1]
        test = "" if self.test_cost is None else f", test cost {self.test_cost:.6g}"
        return (
            f"{len(self.logbook)} generation(s), {last['evaluations']:,} evaluations: "
            f"training cost {last['best']:.6g}{test}\n{self.best}"
        )


def train(
    problem: Problem,
    settings: Settings | None = None,
    *,
    seed: int = 0,
    transfer: Method | None = None,
    fraction: float | None = None,
    on_generation: Callable[[Row], object] | None = None,
    checkpoint: StrPath | None = None,
    **changes: Any,
) -> Result:
    """Evolve trees for a problem, on new samples in every generation.

    Parameters
    ----------
    settings, **changes
        The `Settings`, and changes to them such as ``generations=10``.
    seed
        Decides the whole run. The state of the global `random` is left as it was. Runs with one
        seed see the same samples, whatever they transfer.
    transfer, fraction
        A transfer method such as ``PPT(archive)``, and the share of generation 0 that it makes.
    on_generation
        Is called with each new row of the logbook.
    checkpoint
        A file that is written every few seconds. If it exists, the run goes on from there and
        ends as an unbroken run would.
    """
    require_problem(problem)
    settings = (settings or Settings()).replace(**changes)
    trainer = Trainer(problem, settings if problem.noisy else settings.replace(samples=1), seed)
    return trainer.run(lambda: trainer.populate(transfer, fraction), on_generation, checkpoint)


class Trainer:
    """The state of a run, and the operators that `evolve` calls. `retrain` overrides some."""

    clone = staticmethod(copy.deepcopy)

    def __init__(self, problem: Problem, settings: Settings, seed: int) -> None:
        require_count("the seed", seed, least=0)
        self.problem, self.settings, self.seed = problem, settings, int(seed)
        self.breeder = variation.Breeder(random_subtrees(problem.pset), settings)
        self.archive = Archive(problem.pset, keep=settings.keep)
        self.logbook = tools.Logbook()
        self.logbook.header = ["gen", "evaluations", "best", "mean", "size"]
        self.champions: list[Individual] = []
        self.population: list[Individual] = []
        self.evaluations, self.started = 0, time.perf_counter()

    def run(
        self,
        populate: Callable[[], list[Individual]],
        on_generation: Callable[[Row], object] | None,
        checkpoint: StrPath | None,
    ) -> Result:
        file = None if checkpoint is None else Checkpoint(checkpoint)
        generations, elites = self.settings.generations, self.settings.elites
        with seeded(f"{self.seed} start"), _fewer_collections():
            start = self.restore(file.load(), file.path) if file and file.resumes else populate()
            first = len(self.logbook)
            random.seed(f"{self.seed} {first}")
            for population in evolve(start, self, generations, elites=elites, first=first):
                self.record(population)
                if file:
                    file.save(self.state, now=len(self.logbook) == generations)
                if on_generation:
                    on_generation(dict(self.logbook[-1]))
                random.seed(f"{self.seed} {len(self.logbook)}")
            best, test_costs = self.champions[-1], self.problem.test_costs
            seconds = time.perf_counter() - self.started
            test_cost = None if test_costs is None else float(test_costs([best])[0])
        return Result(best, test_cost, self.archive, self.logbook, tuple(self.champions), seconds)

    def populate(self, transfer: Method | None, fraction: float | None) -> list[Individual]:
        def screen(trees: Trees) -> np.ndarray:
            rng = sample_stream(Stream.SCREENING, self.seed)
            return self.costs(trees, rng, self.settings.samples).mean(axis=1, keepdims=True)

        return init_population(
            Individual,
            transfer,
            self.problem.pset,
            self.settings.population,
            fallback=random_trees(self.problem.pset, self.settings.max_height),
            fraction=fraction,
            max_height=self.settings.max_height,
            evaluate_batch=screen,  # type: ignore[arg-type]
        )

    def assess(self, population: list[Individual], generation: int) -> None:
        rng = sample_stream(Stream.TRAINING, self.seed, generation)
        set_costs(population, self.costs(population, rng, self.settings.samples).mean(axis=1))

    def breed(self, population: list[Individual], n: int) -> list[Individual]:
        return self.breeder(population, n)

    def costs(self, trees: Trees, rng: np.random.Generator, count: int) -> np.ndarray:
        """Return the problem's costs, and count them as evaluations."""
        costs = np.asarray(self.problem.costs(trees, rng, count), float)
        if costs.shape != (len(trees), count):
            raise InputError(
                f"the problem's costs must have the shape [tree, sample] = "
                f"{(len(trees), count)}, not {costs.shape}"
            )
        self.evaluations += costs.size
        return costs

    def record(self, population: list[Individual]) -> None:
        self.population = population
        self.archive._add(population)  # these are survivors, so there is nothing to watch for
        self.champions.append(copy.deepcopy(population[0]))
        costs = [-individual.fitness.wvalues[0] for individual in population]
        self.logbook.record(
            gen=len(self.logbook),
            evaluations=self.evaluations,
            best=costs[0],
            mean=float(np.mean(costs)),
            size=sum(map(len, population)) / len(population),
        )

    def recipe(self) -> dict[str, Any]:
        """Return the settings that a checkpoint must share: all but the number of generations."""
        settings = asdict(self.settings).items()
        return {"seed": self.seed} | {key: value for key, value in settings if key != "generations"}

    @cached_property
    def probe(self) -> str:
        """The first champion's cost on one sample; empty if that cannot be repeated."""
        costs = set()
        for _ in range(2):
            with seeded(0):
                rng = sample_stream(Stream.TRAINING, self.seed)
                costs.add(f"{np.ravel(self.problem.costs(self.champions[:1], rng, 1))[0]:.9g}")
        return costs.pop() if len(costs) == 1 else ""

    def state(self) -> State:
        return State(
            recipe=self.recipe(),
            seconds=time.perf_counter() - self.started,
            probe=self.probe,
            log=list(self.logbook),
            archive=self.archive.to_data(),
            champions=Archive.from_population(self.champions, self.problem.pset).to_data(),
        )

    def restore(self, state: State, path: StrPath) -> list[Individual]:
        """Take over a saved state, and return its last generation."""
        for name, value in self.recipe().items():
            if state.recipe.get(name) != value:
                raise InputError(
                    f"this run has {name}={value}, but the checkpoint's has "
                    f"{name}={state.recipe.get(name)}",
                    path,
                )
        if len(state.log) > self.settings.generations:
            raise InputError(f"the checkpoint's run is already {len(state.log)} generations", path)
        pset = self.problem.pset
        try:
            self.archive = Archive.from_data(state.archive)
            self.champions = Archive.from_data(state.champions).population(Individual, pset)
        except InputError as error:
            raise InputError(str(error), path) from None
        if len(self.champions) != len(state.log) or any(
            row.keys() != set(self.logbook.header) for row in state.log
        ):
            raise InputError("the checkpoint's log is damaged", path)
        if self.probe != state.probe:
            raise InputError("the checkpoint is of another problem: its costs differ", path)
        self.logbook.extend(state.log)
        self.started -= state.seconds
        self.evaluations = int(state.log[-1]["evaluations"])
        return self.archive.population(Individual, pset)


@contextmanager
def _fewer_collections() -> Iterator[None]:
    """Trees hold no cycles, yet at its usual pace the collector takes a fifth of a small run."""
    thresholds = gc.get_threshold()
    gc.set_threshold(thresholds[0] and max(thresholds[0], 100_000))
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
