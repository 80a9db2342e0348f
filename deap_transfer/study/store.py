"""A study's folder. Every file is named by a digest of the settings that led to it."""

from __future__ import annotations

import warnings
from pathlib import Path

from deap_transfer.errors import InputError, TransferWarning
from deap_transfer.io.files import StrPath, write_atomically
from deap_transfer.study.records import FORMAT, Bundle, Cell, Outline, RunRecord

BUNDLE = "results.json.gz"


class Store:
    """Reads and writes ``study.json``, ``runs/KEY/RUN.json`` and ``sources/KEY/RUN-*.json.gz``."""

    def __init__(self, folder: StrPath) -> None:
        self.folder = Path(folder)
        self._outline = self.folder / "study.json"

    def open(self) -> None:
        """Refuse a folder that holds something other than a study or its published results."""
        if self._outline.exists():
            self.outline()
        elif (self.folder / BUNDLE).is_file():
            self._unpack(FORMAT.load(self.folder / BUNDLE, Bundle))
        elif self.folder.is_file() or any(self.folder.glob("[!.]*")):
            raise InputError("this is not empty and holds no study; choose another", self.folder)

    def _unpack(self, bundle: Bundle) -> None:
        for key, records in bundle.records.items():
            for run, record in records.items():
                self.save_record(key, run, record)
        self.save_outline(bundle.outline)  # last, so that a crash leaves the unpacking to do

    def outline(self) -> Outline:
        if not self._outline.exists():
            raise InputError("there is no study here; make one with 'study run'", self.folder)
        return FORMAT.load(self._outline, Outline)

    def cells(self) -> list[Cell]:
        """Return what the folder held when it was last run, if it was."""
        return self.outline().cells if self._outline.exists() else []

    def save_outline(self, outline: Outline) -> None:
        write_atomically(self._outline, outline.model_dump_json(indent=1))

    def record(self, key: str, run: int) -> RunRecord | None:
        """Return a stored run, or None if it is missing or damaged."""
        path = self._record_path(key, run)
        if not path.exists():
            return None
        try:
            return FORMAT.load(path, RunRecord)
        except InputError as error:
            warnings.warn(f"{error}; the run counts as missing", TransferWarning, stacklevel=2)
            return None

    def save_record(self, key: str, run: int, record: RunRecord) -> None:
        write_atomically(self._record_path(key, run), record.model_dump_json())
        self.failure_path(key, run).unlink(missing_ok=True)

    def archive(self, key: str, run: int, *, history: bool) -> Path | None:
        """Return a source run's archive. One with every generation serves any need."""
        choices = [True] if history else [False, True]
        paths = (self._archive_path(key, run, history) for history in choices)
        return next(filter(Path.exists, paths), None)

    def save_archive(self, key: str, run: int, content: bytes, *, history: bool) -> None:
        write_atomically(self._archive_path(key, run, history), content)
        self.failure_path(key, run).unlink(missing_ok=True)

    def failure_path(self, key: str, run: int) -> Path:
        return self.folder / "failures" / f"{key}-{run}.txt"

    def bundle(self) -> Bundle:
        """Gather the runs that the outline asks for, and no others."""
        outline = self.outline()
        records: dict[str, dict[int, RunRecord]] = {}
        for cell in outline.cells:
            found = {run: self.record(cell.key, run) for run in range(cell.runs)}
            records.setdefault(cell.key, {}).update({n: r for n, r in found.items() if r})
        return Bundle(outline=outline, records=records)

    def _record_path(self, key: str, run: int) -> Path:
        return self.folder / "runs" / key / f"{run}.json"

    def _archive_path(self, key: str, run: int, history: bool) -> Path:
        return self.folder / "sources" / key / f"{run}-{'all' if history else 'last'}.json.gz"
