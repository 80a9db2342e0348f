"""From a study to its runs: their seeds, their keys and what each one inherits."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial

import numpy as np

from deap_transfer.errors import InputError, TransferWarning
from deap_transfer.search.settings import Settings
from deap_transfer.study.recipes import Cookbook, Recipe, digest
from deap_transfer.study.records import Cell, Outline
from deap_transfer.study.spec import Method, Scenario, Study, Table
from deap_transfer.study.tasks import Training, check_method, check_problem
from deap_transfer.study.workers import Workers


@dataclass(frozen=True, eq=False)
class Source:
    """One source run. `history` is whether its archive must hold every generation."""

    key: str
    run: int
    scenario: str
    training: Training
    history: bool


@dataclass(frozen=True, eq=False)
class Target:
    """One run on a target. Unless it is `full`, it stops after generation 0."""

    key: str
    run: int
    scenario: str
    training: Training
    method: Method
    sources: tuple[Source, ...]
    full: bool


def run_seed(study_seed: int, run: int, stream: int) -> int:
    """Return the seed of a run. Stream 0 is the target's, and the sources' follow.

    Nothing else enters it, so the methods are paired, and adding one changes no other result.
    """
    return int(np.random.SeedSequence([study_seed, run, stream]).generate_state(1)[0])


class Plan:
    """A checked study.

    Attributes
    ----------
    outline
        What the store keeps of it.
    targets
        Its distinct runs on targets, by run number, so that partial results are balanced.
    """

    def __init__(self, study: Study, workers: Workers) -> None:
        self._study, self._workers = study, workers
        self._cookbook = Cookbook(study)
        self._identities: dict[tuple[str, bool], str] = {}
        self._histories: dict[str, bool] = {}
        cells, targets = [], {}
        for scenario in study.scenarios:
            runs, full_runs = study.runs_of(scenario)
            for method in study.methods:
                planned = list(self._runs(scenario, method))
                cells.append(
                    Cell(
                        scenario=scenario.name,
                        group=scenario.group,
                        method=method.name,
                        key=planned[0].key,
                        runs=runs,
                        full_runs=full_runs,
                    )
                )
                for target in planned:
                    # Scenarios with one target share the runs without transfer.
                    if target.full or (target.key, target.run) not in targets:
                        targets[target.key, target.run] = target
        self.targets: list[Target] = sorted(targets.values(), key=lambda target: target.run)
        self.outline = Outline(
            name=study.name, baseline=study.baseline_name(), cells=cells, definition=self._summary()
        )

    def _runs(self, scenario: Scenario, method: Method) -> Iterator[Target]:
        study = self._study
        # All tables are checked, even those that this method has no use for.
        sources = [self._problem(scenario, table, is_target=False) for table in scenario.source]
        recipe, identity = self._problem(scenario, scenario.target, is_target=True)
        sources = sources if method.transfers else []
        history = method.transfers and self._check_method(method, sources[0][0])

        settings, source_settings = study.settings_for(method), study.settings_for(None)
        source_keys = [
            digest([source, _numbers(source_settings), study.seed, stream])
            for stream, (_, source) in enumerate(sources, start=1)
        ]
        how = method.model_dump(exclude={"name", "settings"}, exclude_defaults=True)
        how["method"] = method.method.lower()
        key = digest([identity, _numbers(settings), study.seed, how, source_keys])
        source_settings = replace(source_settings, keep=None if history else 1)

        runs, full_runs = study.runs_of(scenario)
        for run in range(runs):
            seed = partial(run_seed, study.seed, run)
            trainings = (
                Training(source, source_settings, seed(stream))
                for stream, (source, _) in enumerate(sources, start=1)
            )
            inherited = tuple(
                Source(source_key, run, scenario.name, training, history)
                for source_key, training in zip(source_keys, trainings, strict=True)
            )
            training = Training(recipe, settings, seed(0))
            yield Target(key, run, scenario.name, training, method, inherited, run < full_runs)

    def _problem(self, scenario: Scenario, table: Table, is_target: bool) -> tuple[Recipe, str]:
        place = f"scenario {scenario.name!r}, {'target' if is_target else 'source'}"
        try:
            recipe = self._cookbook.recipe(table)
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
        if (recipe.key, is_target) not in self._identities:
            identity = self._ask(place, partial(check_problem, recipe, is_target))
            self._identities[recipe.key, is_target] = str(identity)
        return recipe, self._identities[recipe.key, is_target]

    def _check_method(self, method: Method, source: Recipe) -> bool:
        """Try a method's options, and return whether it needs every generation of a source."""
        if method.name not in self._histories:
            training = Training(source, self._study.settings_for(None), seed=0)
            history = self._ask(f"method {method.name!r}", partial(check_method, method, training))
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
    """The settings that decide a run's course. ``1`` and ``1.0`` are one setting."""
    return {
        name: int(value) if isinstance(value, float) and value.is_integer() else value
        for name, value in asdict(settings).items()
        if name != "keep"
    }
