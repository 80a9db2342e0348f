"""Sources, a method and settings in; a `Result` out. Commands, studies and the demo all use it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from deap import base

from deap_transfer.archive import Archive
from deap_transfer.errors import InputError
from deap_transfer.methods import Method, make_method
from deap_transfer.search.problem import Problem
from deap_transfer.search.retraining import retrain
from deap_transfer.search.settings import Settings
from deap_transfer.search.training import Result, train

SETTINGS_OF_RETRAIN = ("max_height", "max_size", "goal", "stall", "keep")


@dataclass(frozen=True)
class Job:
    """How to evolve a tree, whatever the problem and the sources.

    Attributes
    ----------
    method, method_options, fraction
        A transfer method's name, its arguments, and its share of generation 0. Its `seed` is the
        job's unless the options give one.
    budget
        If given, `retrain` runs in place of `train`. Of the settings it takes only the limits on
        a tree, ``goal``, ``stall`` and ``keep``. It takes the sources as they are, with no method.
    rename, toolbox
        As for `train`.
    """

    settings: Settings = field(default_factory=Settings)
    seed: int = 0
    method: str | None = None
    method_options: Mapping[str, Any] = field(default_factory=dict)
    fraction: float | None = None
    budget: int | None = None
    rename: Mapping[str, str] | None = None
    toolbox: base.Toolbox | None = None

    def transfer(self, sources: Sequence[Archive | Method]) -> Method | None:
        """Build the transfer method, or return None if there is nothing to transfer.

        If the job names no method, a source that is one itself, such as `Expressions`, serves.
        """
        methods = [source for source in sources if not isinstance(source, Archive)]
        if methods and len(sources) > 1:
            raise InputError("a method takes expressions alone; retrain combines them with others")
        if self.method and sources:
            options: dict[str, Any] = {"seed": self.seed, **self.method_options}
            source: Any = methods[0] if methods else list(sources)
            return make_method(self.method, source, **options)
        return methods[0] if methods else None

    def run(
        self, problem: Problem, sources: Sequence[Archive | Method] = (), **hooks: Any
    ) -> Result:
        """Do the run. The `hooks` are ``checkpoint`` and ``on_generation``."""
        options = {"seed": self.seed, "toolbox": self.toolbox, **hooks}
        if self.budget is not None:
            options |= {name: getattr(self.settings, name) for name in SETTINGS_OF_RETRAIN}
            return retrain(problem, sources, budget=self.budget, rename=self.rename, **options)
        if transfer := self.transfer(sources):
            options |= {"transfer": transfer, "rename": self.rename}
        return train(problem, self.settings, fraction=self.fraction, **options)
