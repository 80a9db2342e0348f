"""Seeding the global generators that DEAP and users' evaluators draw from."""

from __future__ import annotations

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

_TURN = threading.RLock()


@contextmanager
def seeded(seed: int | str | None) -> Iterator[None]:
    """Seed the global `random`, which all of DEAP draws from, and restore it afterwards.

    There is one such generator in a process, so other threads wait here for their turn.
    """
    with _TURN:
        state = random.getstate()
        random.seed(seed)
        try:
            yield
        finally:
            random.setstate(state)


@contextmanager
def all_seeded(seed: int) -> Iterator[None]:
    """Do as `seeded` does, and the same for NumPy's global generator."""
    with seeded(seed):
        state = np.random.get_state()
        np.random.seed(random.getrandbits(32))
        try:
            yield
        finally:
            np.random.set_state(state)
