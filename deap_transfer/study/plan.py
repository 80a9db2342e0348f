"""From a study to its runs: their seeds, their keys and their sources."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from itertools import product

import numpy as np

from deap_transfer.errors import InputError, TransferWarning
from deap_transfer.search.settings import Settings
from deap_transfer.study.recipes import PortableProblem, ProblemReader, digest
from deap_transfer.study.records import Cell, Outline
from deap_transfer.study.spec import MethodSpec, Scenario, Study, Table
from deap_transfer.study.tasks import Run, check_method, check_problem
from deap_transfer.study.workers import Processes


def run_seed(study_seed: int, run: int, stream: int) -> int:
    """Return the seed of a run. Stream 0 is the target's, and the sources' follow.

    Nothing else enters it, so the methods are paired, and adding one changes no other result.
    """
    return int(np.random.SeedSequence([study_seed, run, stream]).generate_state(1)[0])


class Schedule:
    """A checked study: the `outline` to store, and its distinct runs on `targets`.

    These are in the order of their numbers, so that partial results are balanced.
    """

    def __init__(self, study: Study, workers: Processes) -> None:
        self._study, self._workers, self._reader = study, workers, ProblemReader(study)
        self._identities: dict[tuple[str, bool], str] = {}
        self._histories: dict[str, bool] = {}
        cells, targets = [], {}
        for scenario, method in product(study.scenarios, study.methods):
            runs = self._runs(scenario, method)
            place = {"scenario": scenario.name, "group": scenario.group, "method": method.name}
            counts = {"runs": len(runs), "full_runs": sum(run.full for run in runs)}
            cells.append(Cell.model_validate({**place, "key": runs[0].key, **counts}))
            for run in runs:
                # Scenarios with one target share the runs without transfer.
                if run.full or (run.key, run.number) not in targets:
                    targets[run.key, run.number] = run
        self.targets: list[Run] = sorted(targets.values(), key=lambda run: run.number)
        self.outline = Outline(
            name=study.name, baseline=study.baseline_name(), cells=cells, definition=self._summary()
        )

    def _runs(self, scenario: Scenario, method: MethodSpec) -> list[Run]:
        study = self._study
        # All tables are checked, even those that this method has no use for.
        sources = [self._problem(scenario, table, is_target=False) for table in scenario.source]
        target, identity = self._problem(scenario, scenario.target, is_target=True)
        sources = sources if method.transfers else []
        history = method.transfers and self._check_method(method, sources[0][0])
        count, full_runs = study.runs_of(scenario)

        def source_run(n: int, stream: int) -> Run:
            (problem, identity), settings = sources[stream - 1], study.settings_for(None)
            key = digest([identity, _numbers(settings), study.seed, stream])
            seed = run_seed(study.seed, n, stream)
            return Run(key, n, scenario.name, problem, settings, seed, history)

        how = method.model_dump(exclude={"name", "settings"}, exclude_defaults=True)
        how["method"] = method.method.lower()
        settings, runs = study.settings_for(method), []
        for n in range(count):
            before = tuple(source_run(n, stream + 1) for stream in range(len(sources)))
            key = digest([identity, _numbers(settings), study.seed, how, [s.key for s in before]])
            seed, full = run_seed(study.seed, n, 0), n < full_runs
            runs.append(Run(key, n, scenario.name, target, settings, seed, full, method, before))
        return runs

    def _problem(
        self, scenario: Scenario, table: Table, is_target: bool
    ) -> tuple[PortableProblem, str]:
        place = f"scenario {scenario.name!r}, {'target' if is_target else 'source'}"
        try:
            problem = self._reader.read(table)
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
        if (problem.key, is_target) not in self._identities:
            identity = self._ask(place, partial(check_problem, problem, is_target))
            self._identities[problem.key, is_target] = str(identity)
        return problem, self._identities[problem.key, is_target]

    def _check_method(self, method: MethodSpec, source: PortableProblem) -> bool:
        """Try a method's options, and return whether it needs every generation of a source."""
        if method.name not in self._histories:
            check = partial(check_method, method, source, self._study.settings_for(None))
            history = self._ask(f"method {method.name!r}", check)
            self._histories[method.name] = bool(history)
        return self._histories[method.name]

    def _ask(self, place: str, check: Callable[[], object]) -> object:
        # Checks run in a worker, so they see the files and modules that the runs will see.
        [(_, outcome)] = self._workers.run([(place, check)])
        if outcome.error is None:
            for message in outcome.warnings:
                warnings.warn(f"{place}: {message}", TransferWarning, stacklevel=2)
            return outcome.value
        unsent = outcome.error.startswith("FileNotFoundError") and not self._study.files
        advice = "; name the files that the problem reads under 'files'" if unsent else ""
        raise InputError(f"{place}: {outcome.error}{advice}")

    def _summary(self) -> dict:
        study = self._study
        summary = study.model_dump(exclude={"problem", "folder"}, exclude_none=True)
        summary["settings"] = _numbers(study.settings_for(None)) | study.settings
        return {"problem": getattr(study.problem, "__name__", str(study.problem)), **summary}


def _numbers(settings: Settings) -> dict:
    """Return the settings that decide a run's result. ``1`` and ``1.0`` are one setting."""
    return {
        name: int(value) if isinstance(value, float) and value.is_integer() else value
        for name, value in asdict(settings).items()
        if name != "keep" and value is not None
    }
