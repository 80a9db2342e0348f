"""The kinds of run. Each is its stored settings, and the call that they stand for."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import fields
from typing import Any, ClassVar, Literal, NamedTuple

from deap_transfer import Archive, Problem, make_method, retrain
from deap_transfer.errors import InputError
from deap_transfer.search.retraining.schedule import check_budget
from deap_transfer.search.settings import Settings
from deap_transfer.search.training import Result, Row, train
from deap_transfer.ucarp import Instance, Samples
from deap_transfer.ucarp.runs import RunSettings


class Inputs(NamedTuple):
    instances: list[Instance]
    days: Samples | None
    archives: list[Archive]


class Job(RunSettings):
    """What `carry_out` needs from a command."""

    # The setting that says how long the run is, what it counts, and whether resuming may raise it.
    length: ClassVar[str]
    unit: ClassVar[str]
    extendable: ClassVar[bool]

    max_height: int
    keep: int | None

    def gp_settings(self) -> Settings:
        return Settings(**self.model_dump(include={field.name for field in fields(Settings)}))

    def check(self) -> None:
        """Refuse what can be refused before anything is written."""
        self.gp_settings()

    @abstractmethod
    def done(self, row: Row) -> int:
        """How much of its `length` the run has behind it at this row of the log."""

    @abstractmethod
    def learn(self, problem: Problem, archives: Sequence[Archive], **hooks: Any) -> Result:
        """Do the run. The `hooks` are ``checkpoint`` and ``on_generation``."""


class Training(Job):
    length = "generations"
    unit = "generation"
    extendable = True

    command: Literal["train"] = "train"
    generations: int
    population: int
    elites: int
    tournament_size: int
    crossover: float
    mutation: float
    samples: int
    method: str | None
    method_options: dict[str, Any]
    fraction: float | None

    def check(self) -> None:
        super().check()
        if not self.sources and (self.method or self.method_options or self.fraction is not None):
            raise InputError("a transfer method needs something to learn from; add --from ARCHIVE")

    def done(self, row: Row) -> int:
        return row["gen"] + 1

    def learn(self, problem: Problem, archives: Sequence[Archive], **hooks: Any) -> Result:
        transfer = self.method and make_method(self.method, archives, **self.method_options)
        return train(
            problem,
            self.gp_settings(),
            seed=self.seed,
            transfer=transfer or None,
            fraction=self.fraction,
            **hooks,
        )


class Retraining(Job):
    length = "budget"
    unit = "simulation"
    extendable = False  # the budget decides the size of every generation

    command: Literal["retrain"] = "retrain"
    budget: int

    def check(self) -> None:
        super().check()
        check_budget(self.budget)

    def done(self, row: Row) -> int:
        return row["evaluations"]

    def learn(self, problem: Problem, archives: Sequence[Archive], **hooks: Any) -> Result:
        own = self.model_dump(include={"budget", "seed", "max_height", "keep"})
        return retrain(problem, archives, **own, **hooks)
