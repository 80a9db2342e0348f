"""Packing items as they arrive, for a real line."""

from __future__ import annotations

from decimal import Decimal
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from deap_transfer.binpacking.bins import LAST_CLOSED, OPENED, Bins, close
from deap_transfer.binpacking.instance import as_decimal, as_size, scale_for
from deap_transfer.binpacking.items import (
    MAX_ITEMS,
    Seed,
    check_decimal_capacity,
    generator,
    range_fault,
)
from deap_transfer.binpacking.packer import (
    Packing,
    Policy,
    check_max_open,
    checked_policy,
    policy_fault,
)
from deap_transfer.binpacking.replay import between_closings
from deap_transfer.errors import InputError, require_count
from deap_transfer.io.files import StrPath

if TYPE_CHECKING:
    import pandas as pd


class Packer:
    """Pack items as they arrive. It makes the same choices as `pack`.

    Parameters
    ----------
    capacity
        It and the sizes may be decimal, and are added exactly: 0.1 and 0.2 fill a bin of 0.3.
        A float such as 1 / 3 is rounded up, so that no bin overflows.
    max_open, seed
        As in `pack`.
    n_items
        How many items will come, if the policy may know. Any further ones are packed all the same.

    Attributes
    ----------
    just_closed
        The bins that the last item closed: one to make room for its new bin, and its own if full.
    scale
        The power of ten that makes every size so far whole. `packing` is in these units.

    Examples
    --------
    >>> packer = Packer(10, BestFit(), max_open=2)
    >>> [packer.add(size) for size in (6, 7.5, 5)], packer.just_closed, packer.open_bins
    ([0, 1, 2], (1,), {0: 4.0, 2: 5.0})
    """

    def __init__(
        self,
        capacity: float | Decimal,
        policy: Policy,
        *,
        max_open: int | None = None,
        n_items: int | None = None,
        seed: Seed = 0,
    ) -> None:
        check_decimal_capacity(capacity)
        check_max_open(max_open)
        if n_items is not None:
            require_count("n_items", n_items, least=0, most=MAX_ITEMS)
        self._exact_capacity = as_decimal(capacity)
        scale = scale_for(self._exact_capacity, self._exact_capacity)
        scale *= checked_policy(policy)._finer(int(self._exact_capacity * scale))
        self.capacity = capacity if self._exact_capacity % 1 else int(capacity)
        self.policy, self.max_open = policy, max_open
        self.just_closed: tuple[int, ...] = ()
        self.scale = 1
        self._n_items = int(n_items or 0)
        # Finer units and `load` pack the items again, which must draw the same numbers.
        self._seed = int(seed if isinstance(seed, Integral) else generator(seed).integers(2**63))
        self._items: list[int] = []
        self._assignment: list[int] = []
        self._open: dict[int, None] = {}  # a set that keeps its order
        self._closed_at: dict[int, int] = {}  # by bin: how many items had come before `close`
        self._item, self._chosen = np.empty((2, 1), np.int64)  # reused by every call of the placer
        self._bins: Bins
        self._rescale(scale)

    def add(self, item: float | Decimal) -> int:
        """Place an item and return the number of its bin. A refused item changes nothing."""
        try:
            size = self._in_units(item)
        except InputError as error:
            shown = item.item() if isinstance(item, np.generic) else item
            raise InputError(f"item {len(self._items) + 1} ({shown!r}) {error}") from None
        bins: Bins = self._bins.with_room(self.n_bins + 1)
        self._bins = bins
        self._item[0] = size
        self._place(bins, self._item, self._chosen)
        number = self._chosen.item()
        self._items.append(size)
        self._assignment.append(number)
        self._open[number] = None
        over_limit = self.max_open and len(self._open) > self.max_open
        made_room = (int(bins.totals[LAST_CLOSED]),) if over_limit else ()
        self.just_closed = made_room if bins.space[number] else (*made_room, number)
        for closed in self.just_closed:
            del self._open[closed]
        return number

    def close(self, number: int) -> None:
        """Close an open bin, as when it is shipped. It gets no more items."""
        require_count("the bin's number", number, least=0)
        if number not in self._open:
            raise InputError(f"bin {number} is not open")
        close(self._bins, int(number))
        del self._open[number]
        self._closed_at[int(number)] = len(self._items)

    def explain(self, item: int = -1) -> pd.DataFrame:
        """Say why an item went to its bin. Items count from 0, and the default is the latest.

        The table has a row for each bin that competed, with its ``space`` and its ``score``, and
        for a tree the terminals that it reads. The ``chosen`` bin comes first, and then the others
        from the lowest score up. Of several bins with one space, only the oldest competes.
        """
        from deap_transfer.binpacking.explanation import explain

        if not self._items:
            raise InputError("no item has been packed yet")
        require_count("the item's number", item, least=-len(self._items), most=len(self._items) - 1)
        return explain(self.packing, self.policy, item, self._n_items)

    def save(self, path: StrPath) -> None:
        """Write the policy and all that has happened as JSON, for `load`."""
        from deap_transfer.binpacking.storage import save_packer

        save_packer(path, self._state())

    @classmethod
    def load(cls, path: StrPath) -> Packer:
        """Read what `save` wrote. The packer goes on as the saved one would have."""
        from deap_transfer.binpacking.storage import load_packer

        return load_packer(path, _restored)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self._state(),)

    def _state(self) -> dict[str, Any]:
        return {
            "capacity": float(self._exact_capacity),
            "policy": self.policy,
            "max_open": self.max_open and int(self.max_open),
            "n_items": self._n_items,
            "seed": self._seed,
            "sizes": [size / self.scale for size in self._items],
            "bins": self._assignment,
            "closed": [list(pair) for pair in self._closed_at.items()],
        }

    @property
    def open_bins(self) -> dict[int, float]:
        """The space left in each bin that is not closed, by its number."""
        return {number: int(self._bins.space[number]) / self.scale for number in self._open}

    @property
    def n_bins(self) -> int:
        """How many bins have been opened."""
        return int(self._bins.totals[OPENED])

    @property
    def packing(self) -> Packing:
        """The packing so far."""
        items, assignment = np.array([self._items, self._assignment], np.int64)
        closed, capacity = dict(self._closed_at), self._bins.capacity
        return Packing(items, capacity, assignment, self.n_bins, self.max_open, closed, self.scale)

    def _in_units(self, item: float | Decimal) -> int:
        """Return a checked size as a whole number, moving to finer units if it needs them."""
        if type(item) is int and item > 0:  # the usual case, for speed
            size: int | Decimal = item * self.scale
        elif fault := range_fault(item, np.inf):
            raise InputError(fault)
        else:
            size = as_size(item, self._exact_capacity) * self.scale
        if size > self._bins.capacity:
            raise InputError(f"is larger than the capacity, {self.capacity}")
        if size % 1:
            try:
                self._rescale(
                    scale_for((Decimal(size) / self.scale).normalize(), self._exact_capacity)
                )
            except InputError as error:
                raise InputError(f"has too many decimals: {error}") from None
            return self._in_units(item)
        if fault := policy_fault(int(size), *self._range, self.scale):
            raise InputError(fault)
        return int(size)

    def _rescale(self, scale: int) -> None:
        """Pack everything again in finer units. No policy's choices depend on the unit."""
        capacity = int(self._exact_capacity * scale)
        self._range = self.policy.size_range(capacity)
        self._items = [size * (scale // self.scale) for size in self._items]
        self.scale, self._place = scale, self.policy._placer(capacity, self._seed)
        self._bins = Bins.empty(capacity, len(self._items) + 1, self.max_open, self._n_items)
        items = np.array(self._items, np.int64)
        for part in between_closings(self._bins, self._closed_at):
            self._place(self._bins, items[part], np.empty_like(items[part]))


def _restored(state: dict[str, Any]) -> Packer:
    """Pack the same items again, and close the same bins. Pickles name this function."""
    options = {name: state[name] for name in ("max_open", "n_items", "seed")}
    packer, closed = Packer(state["capacity"], state["policy"], **options), state["closed"][::-1]
    for seen, size in enumerate(state["sizes"], 1):
        packer.add(size)
        while closed and closed[-1][1] == seen:
            packer.close(closed.pop()[0])
    if closed or packer._assignment != state["bins"]:
        raise InputError(
            "the content is damaged: the policy does not put these items in these bins"
        )
    return packer
