"""`train`: a whole GP run on a `Problem`, as in Ardeh, Mei and Zhang."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from itertools import count
from typing import Any

from deap import base

from deap_transfer.errors import require_share
from deap_transfer.io.files import StrPath
from deap_transfer.methods import Method, population
from deap_transfer.methods.auto import as_method
from deap_transfer.methods.sources import SourceLike, as_source
from deap_transfer.racing.population import Member
from deap_transfer.search.loop import Ending, evolve
from deap_transfer.search.problem import Problem, require_problem
from deap_transfer.search.result import Result
from deap_transfer.search.scoring import Scorer, mean_cost
from deap_transfer.search.settings import Settings
from deap_transfer.search.setup import Setup
from deap_transfer.search.state import Row, State
from deap_transfer.search.streams import Stream, sample_stream


def train(
    problem: Problem,
    settings: Settings | None = None,
    *,
    seed: int = 0,
    transfer: Method | SourceLike | None = None,
    fraction: float | None = None,
    rename: Mapping[str, str] | None = None,
    toolbox: base.Toolbox | None = None,
    workers: int | None = None,
    on_generation: Callable[[Row], object] | None = None,
    checkpoint: StrPath | None = None,
    **changes: Any,
) -> Result:
    """Evolve trees for a problem, on new samples in every generation.

    If the problem is exact, no tree is scored twice.

    Parameters
    ----------
    settings, **changes
        The `Settings`, and changes to them such as ``generations=10``.
    seed
        Decides the whole run. The global generators of `random` and NumPy are seeded with it, and
        left as they were afterwards, so runs in several threads take turns.
        Runs with one seed see the same samples, whatever they transfer.
    transfer, fraction
        A transfer method such as ``PPT(archive)``, and the share of generation 0 that it makes.
        Any other source, such as a `Result` or a path, stands for `Auto` of it.
    rename
        Maps names in the source to names in the problem's primitive set.
    toolbox
        Its ``select``, ``mate``, ``mutate``, ``expr`` and ``map`` replace ours, where it has them.
        Its individuals' weights and its `gp.staticLimit` stand in for a direction and for limits
        that were not given. The rates and the elites are still those of the `settings`.
    workers
        Score the trees in this many processes. The result is the same for any number.
    on_generation
        Is called with each new row of the logbook.
    checkpoint
        A file that is written every few seconds. If it exists, the run goes on from there and
        ends as an unbroken run would. It is refused if it is of another run.
    """
    require_problem(problem)
    settings = (settings or Settings()).replace(**changes)
    if fraction is not None:
        require_share("fraction", fraction)
    method = None if transfer is None else as_method(transfer)
    options: dict[str, Any] = {"rename": rename, "toolbox": toolbox, "workers": workers}
    setup = Setup.find_out(problem, settings, as_source(method), seed=seed, **options)
    strategy = partial(_Generational, method=method, fraction=fraction)
    return evolve(setup, strategy, on_generation, checkpoint)


class _Generational:
    """The `Strategy` of `train`. Unlike `eaSimple` it keeps elites, and scores them again."""

    def __init__(self, setup: Setup, method: Method | None, fraction: float | None) -> None:
        self._setup, self._method, self._fraction = setup, method, fraction
        self.problem, self._settings, self._breeder = setup.problem, setup.settings, setup.breeder()
        self._samples = setup.settings.samples if setup.problem.noisy else 1
        sizes = ("population", "elites", "generations")
        self.recipe = {name: getattr(setup.settings, name) for name in sizes}
        self.recipe |= {"budget": None, "samples": self._samples}

    def seeds(self, state: State) -> list[Any]:
        setup, size, seeds = self._setup, self._settings.population, []
        if self._method is not None:
            calls = count()
            target = setup.target(lambda x: self._costs(state, x, Stream.SCREENING, next(calls)))
            seeds = population.transfer(self._method, target, size, self._fraction)
        new = setup.random_individuals()
        return [*map(setup.container, seeds), *(new() for _ in range(size - len(seeds)))]

    def first(self, state: State, seeds: list[Any]) -> list[Member]:
        return self._scored(state, seeds)

    def next(self, state: State) -> list[Member] | None:
        if len(state.log) == self._settings.generations:
            return None
        parents, elites = [each.individual for each in state.population], self._settings.elites
        children = self._breeder.children(parents, len(parents) - elites)
        return self._scored(state, [*parents[:elites], *children])

    def conclude(self, state: State) -> Ending:
        best, *others = state.population
        return Ending([best._replace(individual=self._setup.finished(best.individual)), *others])

    def _scored(self, state: State, individuals: list[Any]) -> list[Member]:
        costs = self._costs(state, individuals, Stream.TRAINING, len(state.log))
        return list(map(Member, individuals, costs, costs))

    def _costs(
        self, state: State, individuals: list[Any], stream: Stream, *key: int
    ) -> list[float]:
        setup = self._setup
        score = Scorer(
            setup.problem, state.ledger, setup.seed, setup.map, stream == Stream.SCREENING
        )
        rng = sample_stream(stream, setup.seed, *key)
        return mean_cost(score(individuals, rng, self._samples)).tolist()
