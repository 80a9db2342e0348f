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


def relative_to(
    costs: np.ndarray, reference: np.ndarray, usual: np.ndarray | None = None
) -> np.ndarray:
    """Take out how hard each sample was, so that costs on different samples can be compared.

    That is judged by the rows of `reference` that ran throughout: by how far they were from their
    `usual` costs, or without those from their mean.
    """
    complete = np.isfinite(reference).all(axis=1)
    if usual is not None:
        complete &= np.isfinite(usual[:, 0])
    if not complete.any():
        return costs
    rows = reference[complete]
    if usual is None:
        return costs - (rows.mean(axis=0) - rows.mean())
    return costs - np.median(rows - usual[complete], axis=0)


def noise(costs: np.ndarray) -> float:
    """The standard deviation of one cost, beyond what the tree and the sample explain."""
    rows = costs[np.isfinite(costs).all(axis=1)]
    if min(rows.shape) < 2:
        return 0.0
    residuals = rows - rows.mean(axis=0) - rows.mean(axis=1, keepdims=True) + rows.mean()
    return float(np.abs(residuals).mean() * math.sqrt(math.pi / 2))
