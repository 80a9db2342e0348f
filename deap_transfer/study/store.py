"""A study's folder. Every file is named by a digest of the settings that led to it."""

from __future__ import annotations

import gzip
import io
import warnings
import zlib
from pathlib import Path

from deap_transfer.errors import InputError, TransferWarning
from deap_transfer.files import StrPath, read_bytes, write_atomically
from deap_transfer.study.records import Bundle, Cell, Outline, Record, parse

MAX_STORED_BYTES = 2**30
BUNDLE = "results.json.gz"


def read_bundle(path: StrPath) -> Bundle:
    """Read a whole study from one file."""
    try:
        with gzip.open(io.BytesIO(read_bytes(path, MAX_STORED_BYTES))) as file:
            content = file.read(MAX_STORED_BYTES)
    except (OSError, EOFError, zlib.error):
        raise InputError(f"expected a study's folder or its {BUNDLE}", path) from None
    return parse(Bundle, content, path)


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
            self._unpack(read_bundle(self.folder / BUNDLE))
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
        return parse(Outline, read_bytes(self._outline, MAX_STORED_BYTES), self._outline)

    def cells(self) -> list[Cell]:
        """Return what the folder held when it was last run, if it was."""
        return self.outline().cells if self._outline.exists() else []

    def save_outline(self, outline: Outline) -> None:
        write_atomically(self._outline, outline.model_dump_json(indent=1))

    def record(self, key: str, run: int) -> Record | None:
        """Return a stored run, or None if it is missing or damaged."""
        path = self._record_path(key, run)
        if not path.exists():
            return None
        try:
            return parse(Record, read_bytes(path, MAX_STORED_BYTES), path)
        except InputError as error:
            warnings.warn(f"{error}; the run counts as missing", TransferWarning, stacklevel=2)
            return None

    def save_record(self, key: str, run: int, record: Record) -> None:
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
        records: dict[str, dict[int, Record]] = {}
        for cell in outline.cells:
            found = {run: self.record(cell.key, run) for run in range(cell.runs)}
            records.setdefault(cell.key, {}).update({n: r for n, r in found.items() if r})
        return Bundle(outline=outline, records=records)

    def _record_path(self, key: str, run: int) -> Path:
        return self.folder / "runs" / key / f"{run}.json"

    def _archive_path(self, key: str, run: int, history: bool) -> Path:
        return self.folder / "sources" / key / f"{run}-{'all' if history else 'last'}.json.gz"
