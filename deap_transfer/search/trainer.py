"""The state of a run, which `train` and `retrain` share: seeded, recorded and resumable."""

from __future__ import annotations

import copy
import gc
import random
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from deap import base, gp, tools

from deap_transfer.archive import Archive
from deap_transfer.errors import InputError, require_count
from deap_transfer.io.files import StrPath
from deap_transfer.methods.base import facts_of
from deap_transfer.methods.population import init_population
from deap_transfer.search import identity
from deap_transfer.search.checkpoint import Checkpoint, State
from deap_transfer.search.evolution import evolve
from deap_transfer.search.individuals import (
    Individual,
    Maximising,
    cost_of,
    initial_trees,
    random_subtrees,
    set_costs,
)
from deap_transfer.search.problem import Problem, Stream, Trees, sample_stream
from deap_transfer.search.result import Result
from deap_transfer.search.scoring import Scorer, choose_map
from deap_transfer.search.settings import Settings, Stop, reason_to_stop
from deap_transfer.search.variation import Breeder
from deap_transfer.trees.randomness import seeded

Row = dict[str, Any]


@dataclass(frozen=True)
class Setup:
    """The arguments of `train` and `retrain` that are not `Settings`."""

    seed: int
    sources: Sequence[Any]  # transfer methods and, for `retrain`, archives
    rename: Mapping[str, str] | None
    toolbox: base.Toolbox | None
    workers: int | None
    fraction: float | None = None

    def __post_init__(self) -> None:
        require_count("the seed", self.seed, least=0)


class Trainer:
    """A run, with the operators that `evolve` calls. `retrain` overrides some."""

    clone = staticmethod(lambda elite: elite)  # the archive has its own copy of each generation

    def __init__(self, problem: Problem, settings: Settings, setup: Setup) -> None:
        if problem.negated is None and any(facts_of(each).maximised for each in setup.sources):
            raise InputError(
                "the source run maximised its fitness; say whether this one does too, "
                "with Problem.from_evaluator(..., maximise=True) or maximise=False"
            )
        self.problem, self.settings, self.seed = problem, settings, int(setup.seed)
        self.setup, self.operators = setup, identity.operators(setup.toolbox)
        self.container = Maximising if problem.negated else Individual
        self.score = Scorer(problem, choose_map(setup.toolbox, setup.workers))
        self.breeder = Breeder(random_subtrees(problem.pset), settings, setup.toolbox)
        self.archive = Archive(problem.pset, keep=settings.keep)
        self.logbook = tools.Logbook()
        self.logbook.header = ["gen", "evaluations", "best", "mean", "size"]
        self.champions: list[Individual] = []
        self.population: list[Individual] = []
        self.screening_samples, self.probe = settings.samples, ""
        self.origin: tuple[str, str] | None = None
        self.started = time.perf_counter()

    def run(self, on_generation: Callable[[Row], object] | None, path: StrPath | None) -> Result:
        file = None if path is None else Checkpoint(path)
        with seeded(0), _fewer_collections():
            if file and file.resumes:
                self._resume(file)
            else:
                self.begin(identify=file is not None)
            generations = evolve(
                self.population,
                self,
                self.settings.generations,
                elites=self.settings.elites,
                first=len(self.logbook),
            )
            while not self.is_over():
                random.seed(f"{self.seed} {len(self.logbook)}")
                self.record(next(generations))
                if file:
                    if len(self.logbook) == 1:
                        self.probe = identity.probe(self.problem, self.champions[0], self.seed)
                    file.save(self.state, now=self.is_over())
                if on_generation:
                    on_generation(dict(self.logbook[-1]))
            random.seed(f"{self.seed} {len(self.logbook)}")
            return self.result()

    def begin(self, *, identify: bool) -> None:
        """Make generation 0 and, if asked to `identify` it, its `origin`."""
        screened = self.score.evaluations
        random.seed(f"{self.seed} start")
        self.population = self.populate(self.screen)
        if identify:
            # Screening takes evaluations, so a resumed run cannot repeat it.
            repeatable = self.population if self.score.evaluations == screened else self._dry_run()
            self.origin = identity.origin(self.setup.sources, repeatable)

    def _dry_run(self) -> list[Individual]:
        """Make generation 0 with a stand-in for the evaluator, and leave no trace of it."""
        with seeded(f"{self.seed} start"), warnings.catch_warnings(action="ignore"):
            return self.populate(lambda trees: np.array([[len(tree)] for tree in trees]))

    def populate(self, screen: Callable[[Trees], np.ndarray]) -> list[Individual]:
        """Return generation 0. `screen` gives the fitness of a method's candidates."""
        new_tree = self.tree_maker()
        population = init_population(
            self.container,
            next(iter(self.setup.sources), None),
            self.problem.pset,
            self.settings.population,
            fallback=new_tree,
            fraction=self.setup.fraction,
            max_height=self.settings.max_height,
            rename=self.setup.rename,
            evaluate_batch=screen,  # type: ignore[arg-type]
        )
        if (most := self.settings.max_size) is None:
            return population
        return [each if len(each) <= most else self.container(new_tree()) for each in population]

    def tree_maker(self) -> Callable[[], list[Any]]:
        expr = getattr(self.setup.toolbox, "expr", None)
        return initial_trees(self.problem.pset, self.settings, expr)

    def screen(self, trees: Trees) -> np.ndarray:
        costs = self.score(
            trees, sample_stream(Stream.SCREENING, self.seed), self.screening_samples
        )
        return _mean(costs)[:, None] * -self.container.fitness_class.weights[0]

    def breed(self, population: list[Individual], n: int) -> list[Individual]:
        return self.breeder(population, n)

    def assess(self, population: list[Individual], generation: int) -> None:
        rng = sample_stream(Stream.TRAINING, self.seed, generation)
        set_costs(population, _mean(self.score(population, rng, self.settings.samples)).tolist())

    def record(self, population: list[Individual]) -> None:
        self.population = population
        self.archive._add(population)  # these are survivors, so there is nothing to watch for
        self.champions.append(population[0].copied())
        self.logbook.record(
            gen=len(self.logbook),
            evaluations=self.score.evaluations,
            best=cost_of(population[0]),
            mean=float(_mean(list(map(cost_of, population)))),
            size=sum(map(len, population)) / len(population),
        )

    def stop(self) -> Stop | None:
        """Return the `Settings`' reason to end the search early, if there is one."""
        return reason_to_stop(
            self.settings, self.logbook.select("best"), bool(self.problem.negated)
        )

    def is_over(self) -> bool:
        return len(self.logbook) == self.settings.generations or self.stop() is not None

    def result(self) -> Result:
        champions = [self.finished(tree) for tree in self.champions]
        if self.problem.finish is not None:
            self.archive.finish([champions[-1], *self.population[1:]])
        return self.result_of(champions, self.stop())

    def result_of(self, champions: list[Individual], stopped: Stop | None) -> Result:
        seconds = time.perf_counter() - self.started
        best, test = champions[-1], self.test_cost(champions[-1])
        return Result(best, test, self.archive, self.logbook, (*champions,), seconds, stopped)

    def finished(self, tree: Individual) -> Individual:
        """Return a tree with whatever the problem fitted while scoring it written in."""
        if self.problem.finish is None:
            return tree
        finished = self.container(self.problem.finish(tree))
        finished.fitness.wvalues = tree.fitness.wvalues
        return finished

    def test_cost(self, tree: gp.PrimitiveTree) -> float | None:
        test_costs = self.problem.test_costs
        return None if test_costs is None else float(test_costs([tree])[0])

    def recipe(self) -> dict[str, Any]:
        """Return the settings that a checkpoint must share. When to stop is not among them."""
        recipe = {"seed": self.seed} | asdict(self.settings) | self.operators
        return {key: recipe[key] for key in recipe if key not in ("generations", "goal", "stall")}

    def state(self, lean: bool) -> State:
        archive = copy.copy(self.archive)
        archive._keep_last(1 if lean else None)
        return State(
            recipe=self.recipe(),
            probe=self.probe,
            log=list(self.logbook),
            archive=archive.to_data(),
            champions=Archive.from_population(self.champions, self.problem.pset).to_data(),
            seconds=time.perf_counter() - self.started,
            origin=self.origin,
            known={} if lean else {key: cost.hex() for key, cost in self.score.known.items()},
        )

    def _resume(self, file: Checkpoint) -> None:
        state = file.load()
        try:
            identity.require_same_recipe(self.recipe(), state.recipe)
            if len(state.log) > self.settings.generations:
                raise InputError(f"the checkpoint's run is already {len(state.log)} generations")
            identity.require_same_origin(self.setup.sources, self._dry_run, state.origin)
            self.restore(state)
            identity.require_same_problem(self.problem, self.champions[0], self.seed, state.probe)
        except InputError as error:
            raise InputError(str(error), file.path) from None

    def restore(self, state: State) -> None:
        """Take over a saved state."""
        pset, self.archive = self.problem.pset, Archive.from_data(state.archive)
        self.archive.keep = self.settings.keep
        self.archive._keep_last(self.settings.keep)
        if self.archive.weights == (-1.0,):  # version 1 stored costs, even of a maximised problem
            self.container = Individual
        self.champions = Archive.from_data(state.champions).population(self.container, pset)
        self.population = self.archive.population(self.container, pset)
        if len(self.champions) != len(state.log) or any(
            row.keys() != set(self.logbook.header) for row in state.log
        ):
            raise InputError("the checkpoint's log is damaged")
        try:
            self.score.known = {key: float.fromhex(cost) for key, cost in state.known.items()}
        except (ValueError, OverflowError):
            raise InputError("the checkpoint's record of costs is damaged") from None
        self.logbook.extend(state.log)
        self.score.evaluations = int(state.log[-1]["evaluations"])
        self.probe, self.origin = state.probe, state.origin
        self.started -= state.seconds


def _mean(costs: Any) -> np.ndarray:
    with np.errstate(over="ignore", invalid="ignore"):  # penalties may add up to infinity
        return np.mean(costs, axis=-1)


@contextmanager
def _fewer_collections() -> Iterator[None]:
    """Trees hold no cycles, yet at its usual pace the collector takes a fifth of a small run."""
    thresholds = gc.get_threshold()
    gc.set_threshold(thresholds[0] and max(thresholds[0], 100_000))
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
