"""A run's folder: what it was asked to do, all that it needs to go on, and what it found."""

from __future__ import annotations

import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from deap_transfer.errors import InputError
from deap_transfer.io.files import read_text, write_atomically
from deap_transfer.io.tables import write_table
from deap_transfer.search.training import Result
from deap_transfer.ucarp.formats.loading import load_instance
from deap_transfer.ucarp.formats.streets import write_streets
from deap_transfer.ucarp.model.instance import Instance

VERSION = 1
MAX_BYTES = 2**20


class SavedNetwork(BaseModel):
    """What a saved street list leaves out."""

    name: str
    depot: str
    capacity: float
    vehicles: int

    @classmethod
    def of(cls, instance: Instance) -> SavedNetwork:
        return cls(
            name=instance.name,
            depot=str(instance.nodes[instance.depot]),
            capacity=instance.capacity,
            vehicles=instance.vehicles,
        )


class RunSettings(BaseModel):
    """The options that decide a run's result, by their names. Each command adds its own."""

    model_config = ConfigDict(extra="ignore", frozen=True)

    format: Literal["deap_transfer.run"] = "deap_transfer.run"
    version: int = VERSION
    command: str
    instances: list[str]
    networks: list[SavedNetwork] = Field(min_length=1)
    vehicles: list[int]
    depot: str | None
    capacity: float | None
    demand_sd: float
    cost_sd: float
    closure_probability: float
    days: str | None
    sources: list[str]
    seed: int


Kind = TypeVar("Kind", bound=RunSettings)


class RunFolder:
    """The files of one run. It keeps copies of its inputs, so the originals may move or change."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.settings_file = path / "settings.json"
        self.inputs = path / "saved-inputs"
        self.days = self.inputs / "days.csv"
        self.checkpoint = path / "checkpoint.json"
        self.log = path / "log.csv"
        self.archive = path / "archive.json.gz"
        self.policy = path / "policy.txt"
        self.result = path / "result.json"
        self._replaced = path / ".replaced"

    def exists(self) -> bool:
        """Whether a run has begun here."""
        return self.settings_file.is_file()

    def files(self) -> list[Path]:
        """Those of a run's files that exist."""
        results = (self.log, self.archive, self.policy, self.result)
        every = (self.settings_file, self.inputs, self.checkpoint, *results)
        return [file for file in every if file.exists()]

    def finished(self, file: Path) -> Path:
        """Return one of the result files, or say why it is not there."""
        if file.exists():
            return file
        if self.exists():
            raise InputError("this run has not finished; go on with it by --resume", self.path)
        raise InputError(f"this folder holds no run: it has no {file.name}", self.path)

    def settings(self, kind: type[Kind]) -> Kind:
        """Read and check the settings."""
        path = self.settings_file
        if not self.exists():
            raise InputError(f"there is no run here: it has no {path.name}", self.path)
        try:
            data = json.loads(read_text(path, MAX_BYTES))
        except json.JSONDecodeError as error:
            raise InputError(f"this is not JSON: {error.msg}", path, error.lineno) from None
        except RecursionError:
            raise InputError("these are not a run's settings", path) from None
        if isinstance(data, dict) and data.get("version", VERSION) != VERSION:
            raise InputError(f"version {data['version']!r:.20} needs a newer deap_transfer", path)
        try:
            return kind.model_validate(data)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"])) or "the settings"
            raise InputError(f"{place}: {first['msg']}", path) from None

    def save_settings(self, settings: RunSettings) -> None:
        write_atomically(self.settings_file, settings.model_dump_json(indent=2) + "\n")

    def instances(self, settings: RunSettings, **changes: Any) -> list[Instance]:
        """The run's networks, with its uncertainty. `changes` are for `load_instance`."""
        changes = {name: value for name, value in changes.items() if value is not None}
        return [
            replace(
                load_instance(
                    self._streets(index), **network.model_dump(exclude={"name"}) | changes
                ),
                name=network.name,
                demand_sd=settings.demand_sd,
                cost_sd=settings.cost_sd,
                closure_probability=settings.closure_probability,
            )
            for index, network in enumerate(settings.networks, start=1)
        ]

    def _streets(self, number: int) -> Path:
        return self.inputs / f"streets-{number}.csv"

    @contextmanager
    def starting(
        self, settings: RunSettings, instances: Sequence[Instance], copies: Mapping[str, bytes]
    ) -> Iterator[None]:
        """Begin a run, with `copies` of its other inputs by name.

        An earlier run is set aside until this one has finished. It comes back if this one is
        refused before its first generation.
        """
        is_new = not self.path.exists()
        if self._replaced.exists():
            self._remove_files()
        for file in self.files():
            self._replaced.mkdir(exist_ok=True)
            file.replace(self._replaced / file.name)
        try:
            for number, instance in enumerate(instances, start=1):
                write_streets(instance, self._streets(number))
            for name, content in copies.items():
                write_atomically(self.inputs / name, content)
            self.save_settings(settings)
            yield
        except InputError:
            if not self.checkpoint.exists():
                self._undo_start(is_new)
            raise

    def _undo_start(self, is_new: bool) -> None:
        self._remove_files()
        if self._replaced.exists():
            for file in list(self._replaced.iterdir()):
                file.replace(self.path / file.name)
            self._replaced.rmdir()
        if is_new:
            with suppress(OSError):
                self.path.rmdir()

    def _remove_files(self) -> None:
        for file in self.files():
            (shutil.rmtree if file.is_dir() else Path.unlink)(file)

    def save_result(self, result: Result, summary: Mapping[str, Any]) -> None:
        """Write the log, the archive, the best policy and a summary."""
        columns = list(result.logbook[0])
        write_table(self.log, columns, ([row[name] for name in columns] for row in result.logbook))
        result.archive.save(self.archive)
        write_atomically(self.policy, f"{result.best}\n")
        document = {"format": "deap_transfer.result", "version": VERSION, **summary}
        write_atomically(self.result, json.dumps(document, indent=2) + "\n")
        shutil.rmtree(self._replaced, ignore_errors=True)
        for draft in self.path.glob(f".{self.checkpoint.name}.*.tmp"):  # left by a killed run
            draft.unlink()
