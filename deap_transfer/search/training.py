"""`train`: a whole GP run on a `Problem`, as in Ardeh, Mei and Zhang."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from deap import base

from deap_transfer.errors import InputError
from deap_transfer.io.files import StrPath
from deap_transfer.methods import Method
from deap_transfer.search.problem import Problem, require_problem
from deap_transfer.search.result import Result as Result
from deap_transfer.search.settings import Settings
from deap_transfer.search.trainer import Row as Row
from deap_transfer.search.trainer import Setup
from deap_transfer.search.trainer import Trainer as Trainer


def train(
    problem: Problem,
    settings: Settings | None = None,
    *,
    seed: int = 0,
    transfer: Method | None = None,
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
        Decides the whole run, unless your own code draws from ``numpy.random``: seed that yourself.
        The state of the global `random` is left as it was, so runs in several threads take turns.
        Runs with one seed see the same samples, whatever they transfer.
    transfer, fraction
        A transfer method such as ``PPT(archive)``, and the share of generation 0 that it makes.
    rename
        Maps names in the source to names in the problem's primitive set.
    toolbox
        Its ``select``, ``mate``, ``mutate``, ``expr`` and ``map`` replace ours, where it has them.
        The rates, the elites and the limits on height and size are still those of the `settings`.
    workers
        Score the trees in this many processes. The result is the same for any number.
    on_generation
        Is called with each new row of the logbook.
    checkpoint
        A file that is written every few seconds. If it exists, the run goes on from there and
        ends as an unbroken run would. It is refused if it is of another run.
    """
    require_problem(problem)
    if rename and transfer is None:
        raise InputError("rename is for the trees of a transfer method, and none was given")
    settings = (settings or Settings()).replace(**changes)
    if not problem.noisy:
        settings = settings.replace(samples=1)
    setup = Setup(seed, [] if transfer is None else [transfer], rename, toolbox, workers, fraction)
    return Trainer(problem, settings, setup).run(on_generation, checkpoint)
