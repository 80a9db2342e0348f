"""Packing a stream of items with a policy, all at once or an item at a time."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from deap_transfer.binpacking.bins import Bins
from deap_transfer.binpacking.items import Seed, checked_capacity, checked_items, size_fault
from deap_transfer.errors import InputError

Placer = Callable[[Bins, np.ndarray, np.ndarray], None]
"""``placer(bins, items, assignment)`` places the items in order and writes down their bins."""


class Policy(ABC):
    """A rule that chooses a bin for each item, knowing nothing of the items to come."""

    def size_range(self, capacity: int) -> tuple[int, int]:
        """The smallest and largest size that the policy can place in bins of this capacity."""
        return 1, capacity

    @abstractmethod
    def _placer(self, capacity: int, seed: Seed) -> Placer:
        """Start on a new stream. The placer keeps whatever the policy remembers of it."""


@dataclass(frozen=True, eq=False, repr=False)
class Packing:
    """Where each item went.

    Attributes
    ----------
    items, capacity
        What was packed.
    assignment
        Each item's bin. Bins are numbered from 0, in the order in which they were opened.
    n_bins
        How many bins were used, open ones included.
    """

    items: np.ndarray
    capacity: int
    assignment: np.ndarray
    n_bins: int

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


def pack(items: Iterable[int], capacity: int, policy: Policy, *, seed: Seed = 0) -> Packing:
    """Place the items one by one, in the order given, each for good.

    Parameters
    ----------
    items
        Whole sizes from 1 to `capacity`. `Instance.from_sizes` scales decimal ones.
    seed
        For a policy that draws random numbers, as the paper's apprentice does.

    Raises
    ------
    InputError
        If an item cannot be packed. The message gives its position, counted from 1.
    """
    sizes, capacity = checked_job(items, capacity, policy)
    bins = Bins.empty(capacity, len(sizes))
    assignment = np.empty_like(sizes)
    policy._placer(capacity, seed)(bins, sizes, assignment)
    return Packing(sizes, capacity, assignment, int(bins.opened[0]))


class Packer:
    """Pack items as they arrive. It makes the same choices as `pack`.

    Examples
    --------
    >>> packer = Packer(10, BestFit())
    >>> [packer.add(size) for size in (6, 7, 3)]
    [0, 1, 1]
    """

    def __init__(self, capacity: int, policy: Policy, *, seed: Seed = 0) -> None:
        self.capacity = checked_capacity(capacity)
        self.policy = policy
        self._range = _size_range(policy, self.capacity)
        self._place = policy._placer(self.capacity, seed)
        self._bins = Bins.empty(self.capacity, 1)
        self._items: list[int] = []
        self._assignment: list[int] = []

    def add(self, item: int) -> int:
        """Place an item and return the number of its bin. A refused item changes nothing."""
        if fault := size_fault(item, self.capacity) or _policy_fault(item, *self._range):
            shown = item.item() if isinstance(item, np.generic) else item
            raise InputError(f"item {len(self._items) + 1} ({shown!r}) {fault}")
        self._bins = self._bins.with_room(self.n_bins + 1)
        chosen = np.empty(1, np.int64)
        self._place(self._bins, np.array([item], np.int64), chosen)
        self._items.append(int(item))
        self._assignment.append(int(chosen[0]))
        return self._assignment[-1]

    @property
    def n_bins(self) -> int:
        """How many bins have been opened."""
        return int(self._bins.opened[0])

    @property
    def packing(self) -> Packing:
        """The packing so far."""
        items, assignment = np.array([self._items, self._assignment], np.int64)
        return Packing(items, self.capacity, assignment, self.n_bins)


def checked_job(items: Iterable[int], capacity: int, policy: Policy) -> tuple[np.ndarray, int]:
    """Return the items and the capacity, once it is sure that the policy can pack them."""
    capacity = checked_capacity(capacity)
    smallest, largest = _size_range(policy, capacity)
    sizes = checked_items(items, capacity)
    if sizes.size and (sizes.min() < smallest or sizes.max() > largest):
        first = int(np.argmax((sizes < smallest) | (sizes > largest)))
        fault = _policy_fault(sizes[first], smallest, largest)
        raise InputError(f"item {first + 1} ({sizes[first]}) {fault}")
    return sizes, capacity


def _size_range(policy: Policy, capacity: int) -> tuple[int, int]:
    if not isinstance(policy, Policy):
        raise InputError(
            "the policy must be one such as BestFit(), a PolicyMatrix, TreePolicy(tree) or "
            f"apprentice.policy(distribution), not {policy!r}"
        )
    return policy.size_range(capacity)


def _policy_fault(size: int, smallest: int, largest: int) -> str | None:
    if smallest <= size <= largest:
        return None
    return f"is outside the sizes that the policy was made for, {smallest} to {largest}"
