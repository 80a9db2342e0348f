"""Guessing what a tree will cost from what it does, so that only promising ones are simulated.

After Hildebrandt and Branke (2015), "On using surrogates with genetic programming", with a Gaussian
process in place of their nearest neighbour.
"""

from __future__ import annotations

from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

_WORST = 3.0  # in units of the gap between good and middling trees; how much worse does not matter
_UNEXPLAINED = 0.03  # the share of the variance that behaviour is taken not to explain
_OPTIMISM = 0.5  # standard deviations, by which an unfamiliar behaviour is favoured
_blas = cache(ThreadpoolController)


def guessed_costs(
    known: np.ndarray, means: np.ndarray, errors: np.ndarray, unknown: np.ndarray
) -> np.ndarray:
    """Return a number for each row of the `unknown` behaviours, lower for a more promising one.

    The `known` behaviours have these mean costs, with these standard errors.
    """
    if not (is_finite := np.isfinite(means)).any():
        return np.zeros(len(unknown))
    good, middling = np.quantile(means[is_finite], [0.1, 0.5])
    errors = np.where(np.isfinite(errors), errors, 0.0)
    unit = max(middling - good, np.median(errors)) or 1.0
    gaps = np.fmin((means - good) / unit, np.inf)
    costs = np.clip(np.minimum(gaps, 1) + np.log(np.maximum(gaps, 1)), -_WORST, _WORST)
    noise = np.minimum(errors / unit, _WORST) ** 2 / (2 * costs.var() + 1e-9) + _UNEXPLAINED
    with _blas().limit(limits=1):  # more threads would round differently
        distances = _squared_distances(np.vstack([known, unknown]), known)
        likeness = np.exp(-distances / (2 * np.median(distances[: len(known)]) + 1e-9))
        among_known, to_known = np.split(likeness, [len(known)])
        weights = to_known @ np.linalg.inv(among_known + np.diag(noise))
        doubt = np.sqrt(2 * costs.var() * np.maximum(1 - (weights * to_known).sum(axis=1), 0))
        return weights @ (costs - costs.mean()) - _OPTIMISM * doubt


def _squared_distances(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    squares = np.add.outer((rows * rows).sum(axis=1), (others * others).sum(axis=1))
    return np.maximum(squares - 2 * rows @ others.T, 0, dtype=float)
