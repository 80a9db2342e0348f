"""A run's state on disk, so that an interrupted run can go on."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from deap_transfer.errors import InputError, warn
from deap_transfer.io.documents import Format
from deap_transfer.io.files import StrPath

FORMAT = Format("checkpoint", "deap_transfer.checkpoint", 2, max_bytes=2**29)
_SECONDS_BETWEEN = 2.0
_WORK_PER_SAVE = 10  # a large run saves less often, so that saving takes a tenth of its time


@dataclass
class State:
    """Everything that the next generation depends on. Each generation seeds its own generators."""

    recipe: dict[str, Any]  # the seed, the settings and the toolbox's operators
    probe: str  # one tree's cost on one sample, which tells one problem from another
    log: list[dict[str, int | float]]
    archive: dict[str, Any]
    champions: dict[str, Any]
    memory: dict[str, Any] = field(default_factory=dict)  # what `retrain` knows beyond the above
    # Version 1 ends here.
    seconds: float = 0.0
    origin: tuple[str, str] | None = None  # the sources' names, and a digest of generation 0
    known: dict[str, str] = field(default_factory=dict)  # exact costs, as hexadecimal floats


class Checkpoint:
    """A file that holds the latest `State`."""

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)
        self.resumes, self._due, self._lean = self.path.exists(), 0.0, False

    def load(self) -> State:
        return FORMAT.load(self.path, State)

    def save(self, state: Callable[[bool], State], *, now: bool = False) -> None:
        """Save ``state(lean)`` if it is time to. A lean state leaves out all earlier generations.

        A file too large to be read again is never written.
        """
        start = time.monotonic()
        if not now and start < self._due:
            return
        data = FORMAT.header | vars(state(self._lean))
        try:
            FORMAT.write(self.path, data)
        except InputError as too_large:
            if self._lean:
                warn(f"{too_large} with one generation alone, so the run goes on without saving")
            else:
                warn(f"{too_large}, so from now on it holds only the latest generation")
                self._lean = True
                self.save(state, now=True)
        end = time.monotonic()
        self._due = end + max(_SECONDS_BETWEEN, _WORK_PER_SAVE * (end - start))
