"""Separate streams of random samples, so that no test sample is ever trained on."""

from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    """What samples are drawn for. No two streams share any, nor any with ``default_rng(seed)``."""

    TEST = 0
    TRAINING = 1
    SCREENING = 2
    SITUATIONS = 3
    VALIDATION = 4
    PRUNING = 5


def sample_stream(stream: Stream, seed: int = 0, *key: int) -> np.random.Generator:
    """Return the generator for one purpose of one run, and within that for `key`."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(stream, *key)))
