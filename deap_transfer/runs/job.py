"""Sources, a method and settings in; a `Result` out. Commands, studies and the demo all use it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from deap_transfer.archive import Archive
from deap_transfer.methods import Method, make_method
from deap_transfer.search.problem import Problem
from deap_transfer.search.retraining import retrain
from deap_transfer.search.settings import Settings
from deap_transfer.search.training import Result, train


@dataclass(frozen=True)
class Job:
    """How to evolve a tree, whatever the problem and the sources.

    Attributes
    ----------
    method, method_options, fraction
        A transfer method's name, its arguments, and its share of generation 0. Its `seed` is the
        job's unless the options give one.
    budget
        If given, `retrain` runs in place of `train`, and takes only the height limit and `keep`
        from the settings.
    """

    settings: Settings = field(default_factory=Settings)
    seed: int = 0
    method: str | None = None
    method_options: Mapping[str, Any] = field(default_factory=dict)
    fraction: float | None = None
    budget: int | None = None

    def transfer(self, sources: Sequence[Archive]) -> Method | None:
        """Build the transfer method, or return None if there is none or nothing to learn from."""
        if not (self.method and sources):
            return None
        options: dict[str, Any] = {"seed": self.seed, **self.method_options}
        return make_method(self.method, list(sources), **options)

    def run(self, problem: Problem, sources: Sequence[Archive] = (), **hooks: Any) -> Result:
        """Do the run. The `hooks` are ``checkpoint`` and ``on_generation``."""
        settings, seed = self.settings, self.seed
        if self.budget is not None:
            limits: dict[str, Any] = {"max_height": settings.max_height, "keep": settings.keep}
            return retrain(problem, list(sources), budget=self.budget, seed=seed, **limits, **hooks)
        transfer = self.transfer(sources)
        return train(
            problem, settings, seed=seed, transfer=transfer, fraction=self.fraction, **hooks
        )
