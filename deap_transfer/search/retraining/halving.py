"""Successive halving: many samples for the trees that look good, and few for the rest."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

Sampler = Callable[[np.ndarray, int, int], np.ndarray]  # (entrants, samples, round) -> costs


class Round(NamedTuple):
    """This many trees are left, and each gets this many more samples."""

    trees: int
    samples: int


def halving(trees: int, samples: int, rounds: int) -> list[Round]:
    """Each round keeps half of the trees, and doubles the samples that they have seen."""
    return [Round(max(1, trees >> n), samples << max(0, n - 1)) for n in range(rounds)]


def price(rounds: Sequence[Round], references: int = 0) -> int:
    """Return the evaluations that the rounds take."""
    return sum((round_.trees + references) * round_.samples for round_ in rounds)


def race(sample: Sampler, rounds: Sequence[Round], references: int = 0) -> np.ndarray:
    """Return ``costs[entrant, sample]``, with NaN where an entrant had dropped out.

    The first `references` entrants are in every round. Of the others, those with the lowest total
    go on. A cost of NaN counts as infinite.
    """
    entrants = references + rounds[0].trees
    costs = np.full((entrants, sum(round_.samples for round_ in rounds)), np.nan)
    left, seen = np.arange(references, entrants), 0
    for number, (trees, samples) in enumerate(rounds):
        totals = costs[left, :seen].sum(axis=1)
        left = left[np.argsort(totals, kind="stable")[:trees]]
        running = np.concatenate([np.arange(references), left])
        new = sample(running, samples, number)
        costs[running, seen : seen + samples] = np.where(np.isnan(new), np.inf, new)
        seen += samples
    return costs


def difficulty(costs: np.ndarray, usual: np.ndarray | None = None) -> np.ndarray:
    """How much more than usual each sample cost the entrants that ran throughout.

    Taking it out lets costs on different samples be compared. Without each entrant's `usual` cost,
    the samples are measured against one another.
    """
    finite = np.isfinite(costs).all(axis=1)
    if usual is not None:
        finite &= np.isfinite(usual)
    if not finite.any():
        return np.zeros(costs.shape[1])
    if usual is None:
        return costs[finite].mean(axis=0) - costs[finite].mean()
    return np.median(costs[finite] - usual[finite, None], axis=0)


def noise(costs: np.ndarray) -> float:
    """The standard deviation of one cost, beyond what the tree and the sample explain."""
    rows = costs[np.isfinite(costs).all(axis=1)]
    if min(rows.shape) < 2:
        return 0.0
    residuals = rows - rows.mean(axis=0) - rows.mean(axis=1, keepdims=True) + rows.mean()
    return float(np.abs(residuals).mean() * math.sqrt(math.pi / 2))
