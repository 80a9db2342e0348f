"""The classic rules: First Fit, Best Fit and Sum of Squares."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from deap_transfer.binpacking.bins import LAST_CLOSED, Bins, next_space, place
from deap_transfer.binpacking.items import Seed
from deap_transfer.binpacking.packer import Placer, Policy
from deap_transfer.kernel import inline, jit

_NONE_FITS = np.iinfo(np.int32).max


@dataclass(frozen=True)
class FirstFit(Policy):
    """Take the oldest bin that the item fits."""

    def _placer(self, capacity: int, seed: Seed) -> Placer:
        return partial(_first_fit, np.full(2 * capacity, _NONE_FITS, np.int32))


@dataclass(frozen=True)
class BestFit(Policy):
    """Take the bin that the item leaves least space in; of several, the oldest."""

    def _placer(self, capacity: int, seed: Seed) -> Placer:
        return _best_fit


@dataclass(frozen=True)
class SumOfSquares(Policy):
    """Keep the numbers of bins with each space even (Csirik et al.).

    The item goes where it minimises the sum, over the spaces 1 to ``capacity - 1``, of the squared
    number of open bins with that space, however small it is. Ties go to the tightest bin.
    """

    def _placer(self, capacity: int, seed: Seed) -> Placer:
        return _sum_of_squares


@jit
def _best_fit(bins: Bins, items: np.ndarray, assignment: np.ndarray) -> None:
    for index, size in enumerate(items):
        assignment[index] = place(bins, next_space(bins, size), size)


@jit
def _first_fit(oldest: np.ndarray, bins: Bins, items: np.ndarray, assignment: np.ndarray) -> None:
    """`oldest` is a segment tree over the spaces: each node holds the oldest bin beneath it."""
    may_be_stale = bins.max_open > 0 or bins.totals[LAST_CLOSED] >= 0
    for index, size in enumerate(items):
        if may_be_stale:
            _forget_closed(oldest, bins, size)
        number = _oldest_from(oldest, bins.capacity, size)
        space = bins.capacity if number == _NONE_FITS else bins.space[number]
        assignment[index] = place(bins, space, size)
        if space < bins.capacity:
            _refresh(oldest, bins, space)
        _refresh(oldest, bins, space - size)


@inline
def _forget_closed(oldest: np.ndarray, bins: Bins, size: int) -> None:
    """Refresh the segment tree until its oldest bin that the item fits is an open one."""
    while True:
        number = _oldest_from(oldest, bins.capacity, size)
        if number == _NONE_FITS:
            return
        space = bins.space[number]
        if bins.counts[space] and bins.oldest[space] == number:
            return
        _refresh(oldest, bins, space)


@inline
def _oldest_from(oldest: np.ndarray, capacity: int, least: int) -> int:
    number, low, high = _NONE_FITS, capacity + least, 2 * capacity
    while low < high:
        if low & 1:
            number = min(number, oldest[low])
        if high & 1:
            number = min(number, oldest[high - 1])
        low, high = (low + 1) >> 1, high >> 1
    return number


@inline
def _refresh(oldest: np.ndarray, bins: Bins, space: int) -> None:
    node = bins.capacity + space
    oldest[node] = bins.oldest[space] if bins.counts[space] else _NONE_FITS
    while node > 1:
        oldest[node >> 1] = min(oldest[node], oldest[node ^ 1])
        node >>= 1


@jit
def _sum_of_squares(bins: Bins, items: np.ndarray, assignment: np.ndarray) -> None:
    for index, size in enumerate(items):
        space = chosen = next_space(bins, size)
        least = _change_in_squares(bins, space, size)
        while space < bins.capacity:
            space = next_space(bins, space + 1)
            change = _change_in_squares(bins, space, size)
            if change < least:
                chosen, least = space, change
        assignment[index] = place(bins, chosen, size)


@inline
def _change_in_squares(bins: Bins, space: int, size: int) -> int:
    joined = 2 * bins.counts[space - size] + 1 if space > size else 0
    left = 2 * bins.counts[space] - 1 if space < bins.capacity else 0
    return joined - left
