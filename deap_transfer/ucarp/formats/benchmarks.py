"""Finding a benchmark file by its name: in the data folder, in the cache, or by download."""

from __future__ import annotations

import hashlib
import logging
import os
from functools import cache
from importlib.resources import files
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from platformdirs import user_cache_path

from deap_transfer.errors import InputError

DATA_VARIABLE = "DEAP_TRANSFER_DATA"
MIRROR_VARIABLE = "DEAP_TRANSFER_MIRROR"
SOURCE = (
    "https://raw.githubusercontent.com/meiyi1986/gpucarp/"
    "b3bd3d89edd6615150eeec8d0596f611c94636c2/data"
)
_SUFFIXES = (".dat", ".txt")
_TIMEOUT_SECONDS = 15


class Benchmark(NamedTuple):
    """A file that can be downloaded: its place below `SOURCE`, and its checksum."""

    place: PurePosixPath
    sha256: str

    def matches(self, path: Path) -> bool:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == self.sha256


@cache
def registry() -> dict[str, Benchmark]:
    """The gdb, val and egl files, by lower-case name."""
    lines = files(__package__).joinpath("benchmarks.txt").read_text().splitlines()
    rows = (line.split() for line in lines if not line.startswith("#"))
    listed = (Benchmark(PurePosixPath(place), sha256) for place, sha256 in rows)
    return {benchmark.place.stem.lower(): benchmark for benchmark in listed}


def find_benchmark(name: str) -> Path | None:
    """Return the file for a name in any letter case, or None if there is no such benchmark."""
    benchmark = registry().get(name.lower())
    if copies := _copies_in_data_folder(name):
        # A folder may hold one instance in several dialects. The published file goes first.
        return next((path for path in copies if benchmark and benchmark.matches(path)), copies[0])
    if benchmark is None:
        return None
    cached = user_cache_path("deap_transfer") / benchmark.place.name
    if not (cached.is_file() and benchmark.matches(cached)):
        _download(benchmark, cached)
    return cached


def _copies_in_data_folder(name: str) -> list[Path]:
    folder = os.environ.get(DATA_VARIABLE)
    if not folder:
        return []
    wanted = {name.lower() + suffix for suffix in _SUFFIXES}
    copies = [
        Path(parent, file)
        for parent, _, names in os.walk(Path(folder).expanduser())
        for file in names
        if file.lower() in wanted
    ]
    return sorted(copies, key=lambda path: (path.stem != name, len(path.parts), path))


def _download(benchmark: Benchmark, target: Path) -> None:
    import pooch

    address = f"{(os.environ.get(MIRROR_VARIABLE) or SOURCE).rstrip('/')}/{benchmark.place}"
    logger = pooch.get_logger()
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
        pooch.retrieve(address, benchmark.sha256, target.name, target.parent, downloader=downloader)
    except (OSError, ValueError) as error:
        # The errors of the requests library are OSErrors; pooch's for a wrong checksum is not.
        reason = type(error).__name__ if isinstance(error, OSError) else "wrong checksum"
        damaged = "the cached copy is damaged, and " if target.exists() else ""
        raise InputError(
            f"{damaged}{target.name} could not be downloaded ({reason}). Fetch {address} and put "
            f"it in {target.parent}, or in a folder that {DATA_VARIABLE} names"
        ) from error
    finally:
        logger.setLevel(level)
