"""Samples: what the demands and the driving costs turn out to be on a day."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike

from deap_transfer.errors import InputError


class Sample(NamedTuple):
    """One day: each edge's demand and deadheading cost, in file order."""

    demand: np.ndarray
    cost: np.ndarray


class Samples:
    """Several days. ``samples[0]`` is one `Sample`; a slice or a list of indices gives `Samples`.

    Parameters
    ----------
    demand, cost
        Arrays ``[sample, edge in file order]``. A cost of infinity closes the road.
    """

    def __init__(self, demand: ArrayLike, cost: ArrayLike) -> None:
        try:
            self.demand = np.array(demand, float, ndmin=2, order="C")
            self.cost = np.array(cost, float, ndmin=2, order="C")
        except (TypeError, ValueError):
            raise InputError("demand and cost must be tables of numbers, [sample, edge]") from None
        if self.demand.shape != self.cost.shape or self.demand.ndim != 2:
            raise InputError(
                "demand and cost must have one shape, [sample, edge], "
                f"not {self.demand.shape} and {self.cost.shape}"
            )

    def __len__(self) -> int:
        return len(self.demand)

    @overload
    def __getitem__(self, index: int) -> Sample: ...
    @overload
    def __getitem__(self, index: slice | list[int] | np.ndarray) -> Samples: ...
    def __getitem__(self, index: int | slice | list[int] | np.ndarray) -> Sample | Samples:
        kind = Sample if isinstance(index, int | np.integer) else Samples
        return kind(self.demand[index], self.cost[index])

    def __iter__(self) -> Iterator[Sample]:
        return map(Sample, self.demand, self.cost)

    def __repr__(self) -> str:
        return f"<Samples: {len(self)} of {self.demand.shape[1]} edges>"
