"""`Setup`: all that stays fixed in a run, once the caller's arguments have been made out."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from deap import base

from deap_transfer.archive import Target
from deap_transfer.archive.target import Evaluator
from deap_transfer.errors import InputError, require_count
from deap_transfer.methods.population import require_known_names
from deap_transfer.methods.sources import Source
from deap_transfer.search import detection
from deap_transfer.search.individuals import Container, container_for, random_seeds
from deap_transfer.search.problem import Problem
from deap_transfer.search.scoring import Map, choose_map
from deap_transfer.search.settings import Settings
from deap_transfer.search.variation import Breeder
from deap_transfer.trees.limits import Limits, toolbox_limits
from deap_transfer.trees.randomness import seeded


@dataclass(frozen=True)
class Setup:
    """A run's problem, source and operators.

    Attributes
    ----------
    problem
        The problem, with its direction and its noise settled.
    limits, given_limits
        The limits on the trees that are bred, and those that the caller set on the result.
    old_trees
        The source's best individuals, as far as they run on this problem unchanged.
    spent
        The evaluations that it took to find out about the evaluator.
    """

    problem: Problem
    settings: Settings
    source: Source
    rename: Mapping[str, str] | None
    toolbox: base.Toolbox | None
    map: Map | None
    seed: int
    limits: Limits
    given_limits: Limits
    old_trees: list[Any]
    spent: int = 0

    @classmethod
    def find_out(
        cls,
        problem: Problem,
        settings: Settings,
        source: Source,
        *,
        seed: int = 0,
        rename: Mapping[str, str] | None = None,
        toolbox: base.Toolbox | None = None,
        workers: int | None = None,
    ) -> Setup:
        """Check the arguments of `train` or `retrain`, and find out what they leave unsaid.

        That may take a few evaluations.
        """
        require_count("the seed", seed, least=0)
        if toolbox is not None and not isinstance(toolbox, base.Toolbox):
            raise InputError(f"toolbox must be a deap.base.Toolbox, not a {type(toolbox).__name__}")
        if rename and not source:
            raise InputError("rename is for the trees of a source, and none was given")
        require_known_names(source, Target(problem.pset, rename=rename))
        if workers is not None and problem.in_threads is not None:
            require_count("workers", workers)
            problem = replace(problem, costs=partial(problem.in_threads, threads=workers))
            workers = None
        map_, is_unsaid = choose_map(toolbox, workers), problem.negated is None
        problem = detection.with_direction(problem, toolbox, source)
        given = Limits(settings.max_height, settings.max_size).otherwise(toolbox_limits(toolbox))
        container = container_for(problem.pset, maximise=bool(problem.negated))
        setup = cls(
            problem=problem,
            settings=settings,
            source=source,
            rename=rename,
            toolbox=toolbox,
            map=map_,
            seed=int(seed),
            limits=detection.search_limits(problem, given, source, rename),
            given_limits=given,
            old_trees=list(map(container, source.old_trees(problem.pset, rename))),
        )
        follows_source = is_unsaid and problem.negated and detection.toolbox_weight(toolbox) is None
        if problem.noisy is not None and not follows_source:
            return setup
        with seeded(0):
            new = setup.random_individuals()
            others = [new() for _ in range(detection.TRIAL_TREES)]
        trial = detection.Trial(problem, setup.old_trees[:1], others)
        if follows_source:
            trial.require_plausible_maximum()
        noisy = trial.is_noisy() if problem.noisy is None else problem.noisy
        return replace(setup, problem=replace(problem, noisy=noisy), spent=trial.evaluations)

    @property
    def container(self) -> Container:
        """The maker of this run's individuals."""
        return container_for(self.problem.pset, maximise=bool(self.problem.negated))

    @property
    def weight(self) -> float:
        """The fitness weight. A fitness is a cost times its negative."""
        return 1.0 if self.problem.negated else -1.0

    def target(self, costs: Callable[[list[Any]], Any] | None = None) -> Target:
        """Return the run as a transfer method sees it. `costs` gives one for each individual."""

        def fitness(seeds: Any) -> list[tuple[float]]:
            assert costs is not None
            return [(-self.weight * cost,) for cost in costs(list(map(self.container, seeds)))]

        return _target(self.problem, self.limits, self.rename, costs and fitness, self.weight)

    def random_individuals(self) -> Callable[[], Any]:
        """Return a maker of random individuals. One tree comes from the toolbox's ``expr``."""
        target, container = _target(self.problem, self.limits), self.container
        expr = None if target.has_parts else getattr(self.toolbox, "expr", None)
        new_seed = random_seeds(target, expr)
        return lambda: container(new_seed())

    def breeder(self) -> Breeder:
        """Return a maker of children by this run's rates and operators."""
        return Breeder(self.problem.pset, self.container, self.settings, self.limits, self.toolbox)

    def finished(self, individual: Any) -> Any:
        """Return an individual with whatever the problem fits while scoring it written in."""
        if self.problem.finish is None:
            return individual
        finished = self.container(self.problem.finish(individual))
        finished.fitness.wvalues = individual.fitness.wvalues
        return finished


def _target(
    problem: Problem,
    limits: Limits,
    rename: Mapping[str, str] | None = None,
    evaluate: Evaluator | None = None,
    weight: float = -1.0,
) -> Target:
    target = Target(problem.pset, rename=rename, evaluate=evaluate, weights=(weight,))
    return target.within([limits] * len(target.parts))
