"""What training needs to know about a problem."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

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
