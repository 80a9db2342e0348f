"""`retrain`, the recommended way to go on from an earlier run: on a budget, and with no harm."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from deap import base

from deap_transfer.io.files import StrPath
from deap_transfer.search.problem import Problem, require_problem
from deap_transfer.search.result import Result
from deap_transfer.search.retraining import sources
from deap_transfer.search.retraining.final import Retrainer
from deap_transfer.search.retraining.schedule import DEFAULT_BUDGET, check_budget
from deap_transfer.search.settings import Settings
from deap_transfer.search.trainer import Row, Setup

__all__ = ["retrain"]


def retrain(
    problem: Problem,
    source: sources.Sources | None = None,
    *,
    budget: int = DEFAULT_BUDGET,
    seed: int = 0,
    max_height: int = Settings.max_height,
    max_size: int | None = None,
    goal: float | None = None,
    stall: int | None = None,
    rename: Mapping[str, str] | None = None,
    keep: int | None = None,
    toolbox: base.Toolbox | None = None,
    workers: int | None = None,
    on_generation: Callable[[Row], object] | None = None,
    checkpoint: StrPath | None = None,
) -> Result:
    """Find a good tree for a problem within a budget, starting from what an earlier run found.

    Parameters
    ----------
    problem
        The new problem. `Problem.from_evaluator` and `Problem.from_data` make one.
    source
        The `Archive` or `Result` of an earlier run, a transfer method, `Expressions`, a list of any
        of these, or None to start from random trees.
    budget
        The most evaluations (trees x samples) to spend, everything but the test included.
    max_height, max_size, goal, stall, keep
        As in `Settings`. The old champion may be taller than the default `max_height`.
    seed, rename, toolbox, workers, on_generation, checkpoint
        As for `train`.

    Returns
    -------
    Result
        Its `best` is the source's champion unless a new tree clearly beat it, on new samples or on
        validation data. Its `gain` says by how much. If the problem has a `behaviour`, a new tree
        is pruned. A cost in the logbook or the archive is a tree's mean on the samples that it met.
    """
    require_problem(problem)
    check_budget(budget)
    settings = Settings(
        tournament_size=3,
        crossover=0.85,
        max_height=max_height,
        max_size=max_size,
        goal=goal,
        stall=stall,
        keep=keep,
    )
    setup = Setup(seed, sources.listed(source), rename, toolbox, workers)
    if toolbox is None and not rename:  # which are written for the problem's own set
        problem = sources.with_their_types(problem, setup.sources)
    retrainer = Retrainer(problem, settings, setup, budget)
    return retrainer.run(on_generation, checkpoint)
