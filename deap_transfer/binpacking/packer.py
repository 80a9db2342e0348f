"""Packing a stream of items with a policy."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

from deap_transfer.binpacking.bins import OPENED, Bins
from deap_transfer.binpacking.instance import Instance
from deap_transfer.binpacking.items import MAX_ITEMS, Seed, range_fault
from deap_transfer.errors import InputError, require_count

Placer = Callable[[Bins, np.ndarray, np.ndarray], None]
"""``placer(bins, items, assignment)`` places the items in order and writes down their bins."""


class Policy(ABC):
    """A rule that chooses a bin for each item, without seeing the items to come."""

    def size_range(self, capacity: int) -> tuple[int, int]:
        """The smallest and largest size that the policy can place in bins of this capacity."""
        return 1, capacity

    def _finer(self, capacity: int) -> int:
        """The power of ten by which the policy's units are finer than those of this capacity."""
        return 1

    @abstractmethod
    def _placer(self, capacity: int, seed: Seed) -> Placer:
        """Start on a new stream. The placer keeps whatever the policy remembers of it."""


@dataclass(frozen=True, eq=False, repr=False)
class Packing:
    """Where each item went.

    Attributes
    ----------
    items, capacity
        What was packed, in whole units.
    assignment
        Each item's bin. Bins are numbered from 0, in the order in which they were opened.
    n_bins
        How many bins were used, open ones included.
    max_open
        The limit on open bins, if there was one.
    scale
        The power of ten that made the sizes whole: those given are ``items / scale``.
    """

    items: np.ndarray
    capacity: int
    assignment: np.ndarray
    n_bins: int
    max_open: int | None = None
    # For each bin that a `Packer` was told to close, how many items had come by then.
    _closed_at: Mapping[int, int] | None = None
    scale: int = 1

    @property
    def most_open(self) -> int:
        """The most bins that were open at once.

        A bin counts from its first item until it is closed or the smallest item no longer fits it.
        """
        count = len(self.items)
        first, last = np.full(self.n_bins, count), np.zeros(self.n_bins, np.int64)
        np.minimum.at(first, self.assignment, np.arange(count))
        np.maximum.at(last, self.assignment, np.arange(count))
        has_room = self.capacity - self.loads >= self.items.min(initial=self.capacity)
        ends = np.where(has_room, count, last + 1)
        for number, time in (self._closed_at or {}).items():
            ends[number] = min(ends[number], time)
        # For each bin: those opened up to its first item, less those that have ended by then.
        open_then = np.arange(1, self.n_bins + 1) - np.searchsorted(np.sort(ends), first, "right")
        # The limit closes the fullest bin, so it closes one with room only if all have room.
        return int(min(open_then.max(initial=0), self.max_open or count))

    @property
    def loads(self) -> np.ndarray:
        """The total size in each bin."""
        return np.bincount(self.assignment, self.items, self.n_bins).astype(np.int64)

    @property
    def fullness(self) -> float:
        """The share of the bins' space that is filled, from 0 to 1. It is 0 without items."""
        return int(self.items.sum()) / (self.capacity * max(self.n_bins, 1))

    @property
    def lower_bound(self) -> int:
        """The total size over the capacity, rounded up: no packing uses fewer bins."""
        return -(-int(self.items.sum()) // self.capacity)

    @property
    def excess(self) -> float:
        """The bins used beyond `lower_bound`, as a share of it."""
        return (self.n_bins - self.lower_bound) / max(self.lower_bound, 1)

    def __repr__(self) -> str:
        return (
            f"Packing({len(self.items):,} items in {self.n_bins:,} bins of {self.capacity:,}, "
            f"{self.fullness:.2%} full)"
        )


def pack(
    items: Iterable[float | Decimal],
    capacity: float | Decimal,
    policy: Policy,
    *,
    max_open: int | None = None,
    count_known: bool = False,
    seed: Seed = 0,
) -> Packing:
    """Place the items one by one, in the order given, each for good.

    Parameters
    ----------
    items
        Sizes up to `capacity`. Decimal ones are scaled as in `Instance.from_sizes`.
    max_open
        The most bins that may be open at once. A bin closes when it is full. If the policy opens a
        bin while this many are open, the fullest of them closes first; of several, the oldest.
    count_known
        Whether the policy is told how many items there are. `Pretrained` and trees that read
        ``TO_COME`` use it to fill their open bins before the end.
    seed
        For a policy that draws random numbers, as the paper's apprentice does.

    Raises
    ------
    InputError
        If an item cannot be packed. The message gives its position, counted from 1.
    """
    job = checked_job(items, capacity, policy, max_open)
    sizes, capacity = job.items, job.capacity
    bins = Bins.empty(capacity, len(sizes), max_open, len(sizes) if count_known else 0)
    assignment = np.empty_like(sizes)
    policy._placer(capacity, seed)(bins, sizes, assignment)
    return Packing(sizes, capacity, assignment, int(bins.totals[OPENED]), max_open, scale=job.scale)


def check_max_open(max_open: int | None) -> None:
    """Refuse a limit on open bins that is neither None nor a count."""
    if max_open is not None:
        require_count("max_open", max_open, most=MAX_ITEMS)


def checked_job(items: Any, capacity: Any, policy: Policy, max_open: int | None) -> Instance:
    """Return the items in whole units, once it is sure that the policy can pack them."""
    check_max_open(max_open)
    given: Any = list(items) if isinstance(items, Iterator) else items
    try:
        job = Instance(given, capacity)
    except InputError:
        numbers = [capacity, *given] if np.iterable(given) else []
        if not any(not range_fault(each, 1e9) and each % 1 for each in numbers):
            raise
        job = Instance.from_sizes(given, capacity)
    if (finer := checked_policy(policy)._finer(job.capacity)) > 1:
        job = Instance(job.items * finer, job.capacity * finer, scale=job.scale * finer)
    sizes, (smallest, largest) = job.items, policy.size_range(job.capacity)
    if sizes.size and (sizes.min() < smallest or sizes.max() > largest):
        first = int(np.argmax((sizes < smallest) | (sizes > largest)))
        fault = policy_fault(sizes[first], smallest, largest, job.scale)
        raise InputError(f"item {first + 1} ({sizes[first] / job.scale:.15g}) {fault}")
    return job


def checked_policy(policy: Policy) -> Policy:
    """Refuse what is no policy."""
    if not isinstance(policy, Policy):
        raise InputError(
            "the policy must be one such as BestFit(), a PolicyMatrix, TreePolicy(tree) or "
            f"apprentice.policy(distribution), not {policy!r}"
        )
    return policy


def policy_fault(size: int, smallest: int, largest: int, scale: int) -> str | None:
    """Say why a policy for this range of sizes cannot place an item, if it cannot."""
    if smallest <= size <= largest:
        return None
    sizes = f"{smallest / scale:.15g} to {largest / scale:.15g}"
    return f"is outside the sizes that the policy was made for, {sizes}"
