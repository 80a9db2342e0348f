"""The stored formats: one run's record, and the outline that says which runs make up a study."""

from __future__ import annotations

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from deap_transfer.io.documents import Format

FORMAT = Format("study", None, 1, max_bytes=2**30)
UNCHANGED = "Old solution, unchanged"
CURVES = ("evaluations", "best", "mean", "size", "test")

Key = Annotated[str, StringConstraints(pattern="^[0-9a-f]+$")]


def without_numbers(warning: str) -> str:
    """Return what warnings of one kind share, though their counts and constants differ by run."""
    return re.sub(r"-?\b\d[\d.,]*", "#", warning)


class Model(BaseModel):
    """A model whose older pickles get the defaults of the fields that were added since."""

    def __setstate__(self, state: dict[Any, Any]) -> None:
        defaults = vars(self.model_construct())
        super().__setstate__(state | {"__dict__": defaults | state["__dict__"]})


class Stored(Model):
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="constants")


class RunRecord(Stored):
    """One run on a target. The lists have an entry for each generation.

    Attributes
    ----------
    complete
        False if the run was stopped after generation 0.
    evaluations
        Simulations so far: trees times samples, screening included.
    best, mean, size
        The population's best and mean training cost, and its mean tree size.
    test
        The test cost of the tree that was best in training.
    policy, test_cost
        The run's result and its test cost.
    seconds
        CPU time of transfer and training, without testing.
    front, hypervolume
        For an algorithm with a reference point, the last generation's non-dominated fitness
        values and the volume that they dominate.
    """

    version: Literal[1] = 1
    seed: int
    complete: bool
    evaluations: Annotated[list[int], Field(min_length=1)]
    best: list[float]
    mean: list[float]
    size: list[float]
    test: list[float]
    policy: str
    test_cost: float
    seconds: float
    warnings: list[str] = []
    front: list[list[float]] = []
    hypervolume: float | None = None

    @model_validator(mode="after")
    def _aligned(self) -> Self:
        if len({len(getattr(self, name)) for name in CURVES}) > 1:
            raise ValueError("the lists differ in length")
        return self


Record = RunRecord  # its name in older pickles


class Cell(Stored):
    """One method on one scenario. `key` is a digest of all that decides its results."""

    scenario: str
    group: str | None
    method: str
    key: Key
    runs: int
    full_runs: int


class Outline(Stored):
    """The study as it was last run. `definition` repeats its file, for the reader.

    `fixed` are the old solutions and fixed rules. One that is the same in every run has one run.
    """

    version: Literal[1] = 1
    name: str
    baseline: str
    cells: Annotated[list[Cell], Field(min_length=1)]
    fixed: list[Cell] = []
    notes: list[str] = []
    definition: dict


class Bundle(Stored):
    """A whole study in one file: records by their cell's key and their run's number."""

    version: Literal[1] = 1
    outline: Outline
    records: dict[Key, dict[int, RunRecord]]
