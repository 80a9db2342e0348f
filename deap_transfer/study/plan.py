"""From a study to its runs: their seeds, their keys and their sources."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

from deap_transfer.archive import Archive
from deap_transfer.errors import InputError
from deap_transfer.methods import Expressions
from deap_transfer.search.settings import Settings
from deap_transfer.study import checks
from deap_transfer.study.building import pack_archive
from deap_transfer.study.recipes import PortableProblem, ProblemReader, SavedSource, digest
from deap_transfer.study.records import UNCHANGED, Cell, Outline
from deap_transfer.study.seeding import run_seed
from deap_transfer.study.spec import MethodSpec, Scenario, Study, Table
from deap_transfer.study.tasks import FixedRun, SourceRun, StudyRun, TargetRun
from deap_transfer.study.workers import Processes

# Raise this when the results of the runs that `_has_changed` names change again.
REVISION = 1
DEAP_MAX_HEIGHT = 17  # the default limit for a user's own algorithm, as in DEAP's examples

T = TypeVar("T")


class _Checked(NamedTuple):
    problem: PortableProblem
    traits: checks.Traits


class _Change(NamedTuple):
    """A checked scenario. `rename` is None if there is nothing left to rename."""

    scenario: Scenario
    target: _Checked
    sources: list[_Checked | SavedSource]
    rename: dict[str, str] | None


class Schedule:
    """A checked study, and every run that it asks for."""

    def __init__(self, study: Study, workers: Processes) -> None:
        self._study, self._workers, self.reader = study, workers, ProblemReader(study)
        self._problems: dict[str, _Checked] = {}
        self._needs_history: dict[tuple[object, ...], bool] = {}
        self._changed: set[str] = set()
        self.warnings: list[str] = []
        self._notes: list[str] = []
        self._targets: list[list[TargetRun]] = []
        self._fixed: list[list[FixedRun]] = []
        for scenario in study.scenarios:
            change = self._change(scenario)
            self._targets += [self._target_runs(change, method) for method in study.methods]
            self._fixed += self._fixed_runs(change)

    def revise(self, is_stored: Callable[[TargetRun], bool]) -> None:
        """Keep runs whose results have changed since the first release apart from its stored ones.

        Those still count if they are all there. If one is missing, all are made anew.
        """
        if all(is_stored(run) for run in self.targets if run.key in self._changed):
            return
        for runs in self._targets:
            if runs[0].key in self._changed:
                runs[:] = [replace(run, key=digest([run.key, REVISION])) for run in runs]

    @property
    def targets(self) -> list[TargetRun]:
        """The distinct runs on targets, by number, so that partial results are balanced."""
        # Scenarios with one target share the runs without transfer.
        runs = sorted((run for each in self._targets for run in each), key=lambda run: run.full)
        return sorted(_distinct(runs), key=lambda run: run.number)

    @property
    def fixed(self) -> list[FixedRun]:
        """The distinct tests of old solutions and fixed rules."""
        return _distinct(run for each in self._fixed for run in each)

    def outline(self) -> Outline:
        """Describe the study and its runs, for its folder."""
        study = self._study
        groups = {scenario.name: scenario.group for scenario in study.scenarios}

        def cell(runs: Sequence[StudyRun]) -> Cell:
            first = runs[0]
            return Cell(
                scenario=first.scenario,
                group=groups[first.scenario],
                method=str(first.name),
                key=first.key,
                runs=len(runs),
                full_runs=sum(run.full for run in runs),
            )

        definition = study.model_dump(exclude={"problem", "folder"}, exclude_none=True)
        own_loops = all(each.traits.own_loop for each in self._problems.values())
        unused = {name for each in self._problems.values() for name in each.traits.unused_settings}
        defaults = _numbers(Settings(max_height=DEAP_MAX_HEIGHT) if own_loops else Settings())
        definition["settings"] = {k: v for k, v in defaults.items() if k not in unused}
        definition["settings"] |= study.settings
        return Outline(
            name=study.name,
            baseline=study.baseline_name(),
            cells=list(map(cell, self._targets)),
            fixed=list(map(cell, self._fixed)),
            notes=[*dict.fromkeys(self._notes), *self.warnings],
            definition={"problem": getattr(study.problem, "__name__", study.problem), **definition},
        )

    def _target_runs(self, change: _Change, method: MethodSpec) -> list[TargetRun]:
        if not method.transfers:
            change = change._replace(sources=[], rename=None)
        history, settings = self._check(method, change), self._settings(method, change.target)
        how = method.model_dump(exclude={"name", "settings"}, exclude_defaults=True)
        how["method"] = method.method.lower()
        identity = change.target.traits.identity
        key = digest([identity, _numbers(settings), self._study.seed, how, self._origin(change)])
        if _has_changed(method, change.target.traits):
            self._changed.add(key)
        count, full_runs = self._study.runs_of(change.scenario)
        common = partial(self._common, change, key, method.name, history)
        return [
            TargetRun(**common(n), settings=settings, method=method, full=n < full_runs)
            for n in range(count)
        ]

    def _fixed_runs(self, change: _Change) -> Iterator[list[FixedRun]]:
        study, traits, first = self._study, change.target.traits, change.sources[0]
        count = study.runs_of(change.scenario)[0]
        # What is the same in every run is tested once.
        tests = count if traits.takes_seed or (traits.own_loop and traits.noisy) else 1

        def runs(name: str, rule: str | None, change: _Change, count: int) -> list[FixedRun]:
            key = digest([traits.identity, study.seed, rule, self._origin(change)])
            common = partial(self._common, change, key, name, False)
            return [FixedRun(**common(n), rule=rule) for n in range(count)]

        if isinstance(first, SavedSource):
            yield runs(UNCHANGED, None, change._replace(sources=[first]), tests)
        elif any(method.transfers for method in study.methods):
            yield runs(UNCHANGED, None, change._replace(sources=[first]), count)
        for name, rule in study.rules.items():
            yield runs(name, rule, change._replace(sources=[], rename=None), tests)

    def _common(
        self, change: _Change, key: str, name: str, history: bool, n: int
    ) -> dict[str, Any]:
        """Return the fields that every kind of run on a target has."""
        return {
            "key": key,
            "number": n,
            "scenario": change.scenario.name,
            "name": name,
            "problem": change.target.problem,
            "seed": run_seed(self._study.seed, n, 0),
            "sources": list(self._source_runs(change, n, history)),
            "rename": change.rename,
        }

    def _origin(self, change: _Change) -> list[object]:
        """Return what the sources add to a run's key."""
        keys = [source.key for source in self._source_runs(change, 0, False)]
        return [*keys, change.rename] if change.rename else list(keys)

    def _source_runs(
        self, change: _Change, n: int, history: bool
    ) -> Iterator[SourceRun | SavedSource]:
        for stream, source in enumerate(change.sources, start=1):
            if isinstance(source, SavedSource):
                yield source
                continue
            settings, seed = self._settings(None, source), self._study.seed
            yield SourceRun(
                key=digest([source.traits.identity, _numbers(settings), seed, stream]),
                number=n,
                scenario=change.scenario.name,
                name=None,
                problem=source.problem,
                seed=run_seed(seed, n, stream),
                settings=settings,
                history=history or source.traits.own_loop,  # which may lose its best on the way
            )

    def _change(self, scenario: Scenario) -> _Change:
        place, rules = f"scenario {scenario.name!r}", list(self._study.rules.values())
        target = self._problem(f"{place}, target", scenario.target)
        check = partial(checks.check_target, target.problem, scenario.rename, rules)
        self._ask(f"{place}, target", check)
        if not target.traits.has_test:
            self._notes.append("there is no test, so costs are measured on the training data")
        place += ", source"
        sources: list[_Checked | SavedSource] = []
        renamed = 0  # Expressions are renamed as they are read, and must not be again.
        for source in scenario.source:
            if isinstance(source, str):
                with _naming(place):
                    source = self.reader.source(source)
            if isinstance(source, Expressions):
                task = partial(checks.read_expressions, source, target.problem, scenario.rename)
                source, renamed = self._ask(place, task), renamed + 1
            elif isinstance(source, Archive):
                source = SavedSource(digest(source.to_data()), pack_archive(source))
            sources.append(self._problem(place, source) if isinstance(source, dict) else source)
        if scenario.rename and 0 < renamed < len(sources):
            raise InputError(f"{place}: with rename, either all sources are expressions or none is")
        return _Change(scenario, target, sources, None if renamed else scenario.rename or None)

    def _problem(self, place: str, table: Table) -> _Checked:
        with _naming(place):
            problem = self.reader.read(table)
        if problem.key not in self._problems:
            traits = self._ask(place, partial(checks.check_problem, problem))
            self._problems[problem.key] = _Checked(problem, traits)
        return self._problems[problem.key]

    def _settings(self, method: MethodSpec | None, checked: _Checked) -> Settings:
        study = self._study
        given = study.settings | (method.settings if method else study.source_settings)
        # An algorithm may be given no elites: the default ones would not fit a small population.
        given = {name: value for name, value in given.items() if (name, value) != ("elites", 0)}
        if unused := checked.traits.unused_settings & given.keys():
            raise InputError(f"leave out the setting {min(unused)!r}: the algorithm has its own")
        settings = study.settings_for(method)
        if checked.traits.own_loop and "max_height" not in given:
            return replace(settings, max_height=DEAP_MAX_HEIGHT)
        return settings

    def _check(self, method: MethodSpec, change: _Change) -> bool:
        """Try a method's options, and return whether it needs every generation of a source."""
        target = change.target
        saved = [source.content for source in change.sources if isinstance(source, SavedSource)]
        case = method.name, target.traits.own_loop, *saved
        if case not in self._needs_history:
            settings = self._study.settings_for(None)
            check = partial(checks.try_method, method, target.problem, settings, saved)
            self._needs_history[case] = self._ask(f"method {method.name!r}", check)
        return self._needs_history[case]

    def _ask(self, place: str, check: Callable[[], T]) -> T:
        # Checks run in a worker, so they see the files and modules that the runs will see.
        [(_, outcome)] = self._workers.run([(place, check)])
        if outcome.error is None:
            known = {message.partition(": ")[2] for message in self.warnings}
            self.warnings += [f"{place}: {each}" for each in outcome.warnings if each not in known]
            return outcome.value
        unsent = outcome.error.startswith("FileNotFoundError") and not self._study.files
        advice = "; name the files that the problem reads under 'files'" if unsent else ""
        raise InputError(f"{place}: {outcome.error}{advice}")


@contextmanager
def _naming(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def _has_changed(method: MethodSpec, target: checks.Traits) -> bool:
    """Tell whether the first release would have given another result for a method's runs.

    Since then `retrain` ends with a choice, and `train` scores no tree twice on an exact problem.
    """
    return method.retrains or not (target.noisy or target.own_loop)


def _distinct(runs: Iterable[Any]) -> list[Any]:
    return list({(run.key, run.number): run for run in runs}.values())


def _numbers(settings: Settings) -> dict:
    """Return the settings that decide a run's result. ``1`` and ``1.0`` are one setting."""
    return {
        name: int(value) if isinstance(value, float) and value.is_integer() else value
        for name, value in asdict(settings).items()
        if name != "keep" and value is not None
    }
