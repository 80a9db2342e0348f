"""A study's folder. Every file is named by a digest of the settings that led to it."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from deap_transfer.errors import InputError, warn
from deap_transfer.io.files import StrPath, write_atomically
from deap_transfer.study.records import FORMAT, Bundle, Cell, Outline, RunRecord

BUNDLE, PAGE, PAPER = "results.json.gz", "report.html", "paper"
TABLES = ("runs", "generations", "summary", "comparisons", "win_draw_loss", "effort")
FURTHER_TABLES = ("fixed", "fixed_comparisons", "fronts", "warnings")  # These may have no row.
REPORT_FILES = (PAGE, BUNDLE, *(f"{name}.csv" for name in TABLES + FURTHER_TABLES))


class Store:
    """Reads and writes ``study.json`` and the folders ``runs``, ``fixed`` and ``sources``."""

    def __init__(self, folder: StrPath) -> None:
        self.folder = Path(folder)
        self._outline = self.folder / "study.json"

    def check(self) -> None:
        """Refuse a folder that holds something other than a study or its published results."""
        if self._outline.exists():
            self.outline()
        elif not (self.folder / BUNDLE).is_file() and (
            self.folder.is_file() or any(self.folder.glob("[!.]*"))
        ):
            raise InputError("this is not empty and holds no study; choose another", self.folder)

    def protect(self, inputs: Iterable[Path]) -> None:
        """Refuse a study that reads a file which its report would replace."""
        outputs = [path for name in REPORT_FILES if (path := self.folder / name).exists()]
        for path in inputs:
            if any(map(path.samefile, outputs)):
                raise InputError("the study reads this file, but its report would replace it", path)

    def unpack(self) -> None:
        """Make a study's folder of one that holds only published results."""
        if self._outline.exists() or not (self.folder / BUNDLE).is_file():
            return
        bundle = FORMAT.load(self.folder / BUNDLE, Bundle)
        fixed = {cell.key for cell in bundle.outline.fixed}
        for key, records in bundle.records.items():
            for run, record in records.items():
                self.save_record(key, run, record, fixed=key in fixed)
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

    def record(self, key: str, run: int, *, fixed: bool = False) -> RunRecord | None:
        """Return a stored run, or None if it is missing or damaged."""
        path = self._record_path(key, run, fixed)
        if not path.exists():
            return None
        try:
            return FORMAT.load(path, RunRecord)
        except InputError as error:
            warn(f"{error}; the run counts as missing")
            return None

    def save_record(self, key: str, run: int, record: RunRecord, *, fixed: bool) -> None:
        write_atomically(self._record_path(key, run, fixed), record.model_dump_json())
        self.failure_path(key, run).unlink(missing_ok=True)

    def archive(self, key: str, run: int, *, history: bool) -> Path | None:
        """Return a source run's archive. One with every generation serves any need."""
        choices = [True] if history else [False, True]
        paths = (self._archive_path(key, run, history) for history in choices)
        return next(filter(Path.exists, paths), None)

    def save_archive(
        self, key: str, run: int, content: bytes, warnings: list[str], *, history: bool
    ) -> None:
        if warnings:
            lines = (" ".join(message.splitlines()) for message in warnings)
            write_atomically(self._warnings_path(key, run), "\n".join(lines))
        write_atomically(self._archive_path(key, run, history), content)
        self.failure_path(key, run).unlink(missing_ok=True)

    def source_warnings(self, key: str, run: int) -> list[str]:
        path = self._warnings_path(key, run)
        return path.read_text("utf-8").splitlines() if path.exists() else []

    def failure_path(self, key: str, run: int) -> Path:
        return self.folder / "failures" / f"{key}-{run}.txt"

    def bundle(self) -> Bundle:
        """Gather the runs that the outline asks for, and no others."""
        outline = self.outline()
        records: dict[str, dict[int, RunRecord]] = {}
        for cells, fixed in ((outline.cells, False), (outline.fixed, True)):
            for cell in cells:
                found = {run: self.record(cell.key, run, fixed=fixed) for run in range(cell.runs)}
                records.setdefault(cell.key, {}).update({n: r for n, r in found.items() if r})
        return Bundle(outline=outline, records=records)

    def _record_path(self, key: str, run: int, fixed: bool) -> Path:
        return self.folder / ("fixed" if fixed else "runs") / key / f"{run}.json"

    def _warnings_path(self, key: str, run: int) -> Path:
        return self.folder / "sources" / key / f"{run}-warnings.txt"

    def _archive_path(self, key: str, run: int, history: bool) -> Path:
        return self.folder / "sources" / key / f"{run}-{'all' if history else 'last'}.json.gz"
