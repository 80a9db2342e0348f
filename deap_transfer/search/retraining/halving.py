"""Successive halving: many samples for the trees that look good, and few for the rest."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from deap_transfer.search.scoring import summable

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
    return sum((trees + references) * samples for trees, samples in rounds)


def race(sample: Sampler, rounds: Sequence[Round], references: int = 0) -> np.ndarray:
    """Return ``costs[entrant, sample]``, with NaN where an entrant had dropped out.

    The first `references` entrants are in every round. Of the others, those with the lowest total
    go on.
    """
    entrants = references + rounds[0].trees
    costs = np.full((entrants, sum(samples for _, samples in rounds)), np.nan)
    left, seen = np.arange(references, entrants), 0
    for number, (trees, samples) in enumerate(rounds):
        totals = costs[left, :seen].sum(axis=1)
        left = left[np.argsort(totals, kind="stable")[:trees]]
        running = np.concatenate([np.arange(references), left])
        costs[running, seen : seen + samples] = summable(sample(running, samples, number))
        seen += samples
    return costs
