"""The bins of a compiled packer, grouped by the space that they have left.

A policy chooses a space, and the item goes to the oldest bin of that group. Each group is a pairing
heap of bin numbers, and a two-level bit set finds the next space that some bin has. So an item
never costs a pass over the bins, nor over the capacity.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from deap_transfer.kernel import inline, jit
from deap_transfer.kernel.lanes import first_bit

# Unsigned indices spare Numba a test for negative ones at every look-up.
NO_BIN: Any = np.uint32(2**32 - 1)
ONE = np.uint64(1)
ALL_BITS = np.uint64(2**64 - 1)

# How many bins were opened, how many closed, and the last to close before it was full, or -1.
OPENED, CLOSED, LAST_CLOSED = range(3)


class Bins(NamedTuple):
    """Every bin used so far. Bins are numbered as they are opened, so the oldest is the least.

    A space equal to `capacity` stands for the empty bin, which is in no group. Nor is a closed bin.
    """

    capacity: int
    max_open: int  # 0 for no limit
    n_items: int  # in the whole stream, or 0 if the policy is not told
    totals: np.ndarray  # indexed by OPENED, CLOSED and LAST_CLOSED
    counts: np.ndarray  # by space: how many bins have it
    oldest: np.ndarray  # by space: the root of its heap, if it has any bins
    latest: np.ndarray  # by space: the bin that last joined its heap, or else the root
    occupied: np.ndarray  # a bit for each space whose count is above 0
    occupied_words: np.ndarray  # a bit for each word of `occupied` that is not 0
    space: np.ndarray  # by bin
    child: np.ndarray  # by bin: its first child in its heap
    sibling: np.ndarray  # by bin: the next child of its parent

    @classmethod
    def empty(cls, capacity: int, room: int, max_open: int | None = None, n_items: int = 0) -> Bins:
        """Make room for `room` bins. With no room at all, bins are counted but not told apart."""
        return cls(
            capacity,
            int(max_open or 0),
            int(n_items),
            np.array([0, 0, -1], np.int64),
            np.zeros(capacity + 1, np.int32),
            np.zeros(capacity + 1, np.uint32),
            np.zeros(capacity + 1, np.uint32),
            np.zeros(capacity // 64 + 1, np.uint64),
            np.zeros(capacity // 4096 + 2, np.uint64),
            *(np.empty(room, np.uint32) for _ in range(3)),
        )

    def with_room(self, room: int) -> Bins:
        """Return these bins, with longer arrays if they cannot hold `room` bins."""
        if room <= len(self.space):
            return self
        space, child, sibling = (
            np.resize(array, 2 * room) for array in (self.space, self.child, self.sibling)
        )
        return self._replace(space=space, child=child, sibling=sibling)


@inline
def bit(position: int) -> np.uint64:
    return ONE << np.uint64(position & 63)


@inline
def next_space(bins: Bins, least: int) -> int:
    """The smallest space of at least `least` that a bin has, or else the empty bin's."""
    word = least >> 6
    found = bins.occupied[word] & (ALL_BITS << np.uint64(least & 63))
    if found:
        return (word << 6) + first_bit(found)
    mask = ALL_BITS << np.uint64((word + 1) & 63)
    for block in range((word + 1) >> 6, len(bins.occupied_words)):
        found = bins.occupied_words[block] & mask
        if found:
            word = (block << 6) + first_bit(found)
            return (word << 6) + first_bit(bins.occupied[word])
        mask = ALL_BITS
    return bins.capacity


@inline
def _meld(bins: Bins, one: int, other: int) -> int:
    root, below = min(one, other), max(one, other)
    bins.sibling[below] = bins.child[root]
    bins.child[root] = below
    return root


@inline
def _meld_children(bins: Bins, root: int) -> int:
    """Make one heap of a root's children: pair them up, then meld the pairs from the last."""
    pairs, first = NO_BIN, bins.child[root]
    while first != NO_BIN:
        pair, second = first, bins.sibling[first]
        first = NO_BIN
        if second != NO_BIN:
            first = bins.sibling[second]
            pair = _meld(bins, pair, second)
        bins.sibling[pair] = pairs
        pairs = pair
    heap, pairs = pairs, bins.sibling[pairs]
    while pairs != NO_BIN:
        pair, pairs = pairs, bins.sibling[pairs]
        heap = _meld(bins, heap, pair)
    return heap


@inline
def take(bins: Bins, space: int) -> int:
    """Take the oldest bin out of its group."""
    group = np.uint32(space)
    number = bins.oldest[group]
    bins.counts[group] -= 1
    if not bins.counts[group]:
        bins.occupied[group >> 6] ^= bit(space)
        bins.occupied_words[group >> 12] ^= bit(space >> 6) * (bins.occupied[group >> 6] == 0)
    elif len(bins.space):
        root = bins.oldest[group] = _meld_children(bins, number)
        bins.latest[group] = root if bins.latest[group] == number else bins.latest[group]
    return number


@inline
def put(bins: Bins, number: int, space: int) -> None:
    """Put a bin into the group of its space."""
    new, group = np.uint32(number), np.uint32(space)
    if len(bins.space):
        bins.space[new], bins.child[new] = space, NO_BIN
        root = new
        if bins.counts[group]:
            # Bins mostly join in order. Below the latest they form a chain, which is quick to take.
            root, latest = bins.oldest[group], bins.latest[group]
            _meld(bins, latest if latest < new else root, new)
        bins.oldest[group], bins.latest[group] = min(root, new), new
    if space:
        bins.counts[group] += 1
        bins.occupied[group >> 6] |= bit(space)
        bins.occupied_words[group >> 12] |= bit(space >> 6)
    else:
        bins.totals[CLOSED] += 1


@inline
def n_open(bins: Bins) -> int:
    return bins.totals[OPENED] - bins.totals[CLOSED]


@inline
def _close_fullest(bins: Bins) -> None:
    bins.totals[LAST_CLOSED] = take(bins, next_space(bins, 1))
    bins.totals[CLOSED] += 1


@inline
def place(bins: Bins, space: int, size: int) -> int:
    """Place an item in the oldest bin that has this space, and return the bin's number."""
    if space == bins.capacity:
        if bins.max_open and n_open(bins) == bins.max_open:
            _close_fullest(bins)
        number = bins.totals[OPENED]
        bins.totals[OPENED] += 1
    else:
        number = take(bins, space)
    put(bins, number, space - size)
    return number


@inline
def set_aside(bins: Bins, space: int, aside: int) -> int:
    """Take a bin out of its group for now. Return it, as the new head of the list `aside`."""
    number = take(bins, space)
    bins.sibling[number] = aside
    return number


@inline
def put_back(bins: Bins, aside: int) -> None:
    while aside != NO_BIN:
        number, aside = aside, bins.sibling[aside]
        put(bins, number, bins.space[number])


@jit
def close(bins: Bins, number: int) -> None:
    """Close an open bin."""
    space, aside = np.int64(bins.space[number]), NO_BIN
    while bins.oldest[space] != number:
        aside = set_aside(bins, space, aside)
    bins.totals[LAST_CLOSED] = take(bins, space)
    bins.totals[CLOSED] += 1
    put_back(bins, aside)


@inline
def clear(bins: Bins) -> None:
    """Forget every bin."""
    bins.totals[OPENED] = bins.totals[CLOSED] = 0
    space = next_space(bins, 1)
    while space < bins.capacity:
        bins.counts[space] = 1
        take(bins, space)
        space = next_space(bins, space)
