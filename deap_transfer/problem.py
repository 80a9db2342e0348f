"""What training needs to know about a problem."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from deap import gp

Trees = Sequence[gp.PrimitiveTree]


@dataclass(frozen=True)
class Problem:
    """A GP problem whose trees are scored on samples. Lower costs are better.

    Attributes
    ----------
    pset
        The primitive set.
    costs
        ``costs(trees, rng, count)`` draws `count` samples with the NumPy generator `rng` and
        returns every tree's cost on each, as an array ``[tree, sample]``.
    test_costs
        ``test_costs(trees)`` returns each tree's mean cost on a fixed test set that `costs` never
        draws. It is only reported: nothing is chosen by it.
    """

    pset: gp.PrimitiveSetTyped
    costs: Callable[[Trees, np.random.Generator, int], np.ndarray]
    test_costs: Callable[[Trees], np.ndarray] | None = None


class Stream(IntEnum):
    """What samples are drawn for. No two streams share any, nor any with ``default_rng(seed)``."""

    TEST = 0
    TRAINING = 1
    SCREENING = 2


def sample_stream(stream: Stream, seed: int = 0, *key: int) -> np.random.Generator:
    """Return the generator for one purpose of one run, and within that for `key`."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(stream, *key)))
