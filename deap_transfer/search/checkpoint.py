"""A run's state on disk, so that an interrupted run can go on."""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from deap_transfer.io.documents import Format
from deap_transfer.io.files import StrPath, write_atomically

FORMAT = Format("checkpoint", "deap_transfer.checkpoint", 1, max_bytes=2**29)
_SECONDS_BETWEEN = 2.0
_WORK_PER_SAVE = 10  # a large run saves less often, so that saving takes a tenth of its time


@dataclass
class State:
    """Everything that the next generation depends on. Each generation seeds its own generators."""

    recipe: dict[str, Any]  # the seed and the settings
    probe: str  # one tree's cost on one sample, which tells one problem from another
    log: list[dict[str, int | float]]
    archive: dict[str, Any]
    champions: dict[str, Any]
    seconds: float = 0.0
    memory: dict[str, Any] = field(default_factory=dict)  # what `retrain` knows beyond the above


class Checkpoint:
    """A file that holds the latest `State`."""

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)
        self.resumes, self._due = self.path.exists(), 0.0

    def load(self) -> State:
        return FORMAT.load(self.path, State)

    def save(self, state: Callable[[], State], *, now: bool = False) -> None:
        """Save the state if it is time to."""
        start = time.monotonic()
        if now or start >= self._due:
            data = FORMAT.header | vars(state())
            write_atomically(self.path, json.dumps(data, separators=(",", ":")))
            end = time.monotonic()
            self._due = end + max(_SECONDS_BETWEEN, _WORK_PER_SAVE * (end - start))
