"""A whole study in one call, for a toolbox and a recorded run."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from deap import base

from deap_transfer.errors import InputError
from deap_transfer.io.files import StrPath
from deap_transfer.study.algorithm import Algorithm
from deap_transfer.study.results import Results
from deap_transfer.study.runner import Progress, run_study
from deap_transfer.study.spec import NO_TRANSFER, Study
from deap_transfer.trees.grammar import PrimitiveSets


def does_transfer_help(
    toolbox: base.Toolbox,
    source: Any,
    pset: PrimitiveSets | None = None,
    *,
    methods: Sequence[str | Mapping[str, Any]] = ("auto",),
    runs: int = 20,
    population: int = 200,
    generations: int = 20,
    rename: Mapping[str, str] | None = None,
    rules: Sequence[str] | Mapping[str, str] = (),
    seed: int = 0,
    folder: StrPath | None = None,
    workers: int | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    **algorithm: Any,
) -> Results:
    """Run your algorithm with and without transfer, and return `Results` whose `conclusion` tells.

    The old run's best individual is tested unchanged as well.

    Parameters
    ----------
    toolbox
        The toolbox of the new problem.
    source
        An `Archive`, `Expressions`, the path of either or of a run's folder, or a list of these.
    pset
        The new problem's primitive set, or a list of them. The default is the one that the
        toolbox's ``expr`` was registered with.
    methods, runs, population, generations, rename, rules, seed
        As in a `Study`. Runs without transfer are added to the methods.
    folder
        Keeps the runs, so that the same call goes on after an interruption or with more runs.
    workers, on_progress
        As for `run_study`.
    **algorithm
        The other arguments of `Algorithm`, such as ``loop``, ``test`` and ``key``.
        The default key is the archive's.
    """
    algorithm.setdefault("key", getattr(source, "key", None))
    subject = Algorithm(_pset_of(toolbox) if pset is None else pset, toolbox, **algorithm)

    def your_algorithm() -> Algorithm:
        return subject

    methods = [methods] if isinstance(methods, str) else methods
    study = Study(
        name="Does transfer help?",
        problem=your_algorithm,
        scenarios=[
            {"name": "The new problem", "source": source, "target": {}, "rename": rename or {}}
        ],
        methods=[NO_TRANSFER, *(method for method in methods if method != NO_TRANSFER)],
        runs=runs,
        seed=seed,
        rules=rules,
        settings={"population": population, "generations": generations, "elites": 0},
    )
    with tempfile.TemporaryDirectory() as scratch:
        results = run_study(study, folder or scratch, workers=workers, on_progress=on_progress)
        if results.failures:
            first = results.failures[0]
            error = InputError(
                f"{len(results.failures)} of the runs failed, such as run {first.run} of "
                f"{first.method!r}: {first.message}"
            )
            error.add_note(first.details.read_text("utf-8"))
            raise error
    return results


def _pset_of(toolbox: base.Toolbox) -> PrimitiveSets:
    expr = getattr(toolbox, "expr", None)
    for value in [*getattr(expr, "args", ()), *getattr(expr, "keywords", {}).values()]:
        if hasattr(value, "primitives"):
            return value
    raise InputError("the toolbox's expr does not name a primitive set; pass it as pset=")
