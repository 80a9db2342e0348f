"""Racing: many samples for the trees that look good, and few for the rest."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

Sampler = Callable[[np.ndarray, int], np.ndarray]  # (entrants, count) -> [entrant, new sample]


class Heat(NamedTuple):
    """One round: this many contenders are left, and each gets this many more samples."""

    contenders: int
    samples: int


def halving(contenders: int, samples: int, rounds: int) -> Iterator[Heat]:
    """Each round halves the field and doubles the samples that its members have seen."""
    for index in range(rounds):
        yield Heat(max(1, contenders >> index), samples << max(0, index - 1))


def price(heats: Sequence[Heat], pacers: int = 0) -> int:
    """The evaluations that a race takes."""
    return sum((heat.contenders + pacers) * heat.samples for heat in heats)


def race(sample: Sampler, heats: Sequence[Heat], pacers: int = 0) -> np.ndarray:
    """Return ``costs[entrant, sample]``, with NaN where an entrant had dropped out.

    The first `pacers` entrants run every heat. Of the others, those with the lowest total go on.
    A cost of NaN counts as infinite.
    """
    entrants = pacers + heats[0].contenders
    costs = np.full((entrants, sum(heat.samples for heat in heats)), np.nan)
    field, seen = np.arange(pacers, entrants), 0
    for heat in heats:
        totals = costs[field, :seen].sum(axis=1)
        field = field[np.argsort(totals, kind="stable")[: heat.contenders]]
        running = np.concatenate([np.arange(pacers), field])
        new = sample(running, heat.samples)
        costs[running, seen : seen + heat.samples] = np.where(np.isnan(new), np.inf, new)
        seen += heat.samples
    return costs


def hardness(costs: np.ndarray, usual: np.ndarray | None = None) -> np.ndarray:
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
