"""Samples: what the demands and the driving costs turn out to be on a day."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike

from deap_transfer.errors import InputError, require_count
from deap_transfer.ucarp.model.graph import components

if TYPE_CHECKING:
    from deap_transfer.ucarp.model.instance import Instance

# Each load is a trip to the depot, so this bounds the length of a simulation.
MAX_LOADS_PER_TASK = 1_000
MAX_SAMPLED_VALUES = 50_000_000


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


def draw_samples(instance: Instance, count: int, rng: np.random.Generator) -> Samples:
    """Draw normal demands and costs around the instance's own, and close roads."""
    require_count("the number of samples", count, most=MAX_SAMPLED_VALUES // instance.n_edges)
    # Tasks draw first, so it does not matter where a file puts the other edges among them.
    turn = np.argsort(np.argsort(~instance.required, kind="stable"))
    noise = rng.standard_normal((count, 2, instance.n_edges))[..., turn]
    demand = np.maximum(0.0, instance.demand * (1 + instance.demand_sd * noise[:, 0]))
    cost = instance.cost * (1 + instance.cost_sd * noise[:, 1])
    closing = cost < 0
    if instance.closure_probability:
        closing |= rng.random(cost.shape)[:, turn] < instance.closure_probability
    for day in np.flatnonzero(closing.any(axis=1)):
        cost[day, closing[day]] = np.inf
        lifelines = _lifelines(instance, closing[day])
        cost[day, lifelines] = instance.cost[lifelines]
    return Samples(np.minimum(demand, MAX_LOADS_PER_TASK * instance.capacity), cost)


def _lifelines(instance: Instance, closing: np.ndarray) -> list[int]:
    """The roads that stay open if each closes in file order, unless that splits the network.

    Reopening them in reverse order, whenever that joins two parts, finds the same roads.
    """
    part = components(instance.n_nodes, instance.ends[~closing])
    kept = []
    for edge in np.flatnonzero(closing)[::-1]:
        one, other = part[instance.ends[edge]]
        if one != other:
            part[part == one] = other
            kept.append(int(edge))
    return kept


def checked_samples(instance: Instance, samples: Samples | Sample) -> Samples:
    """Return `samples` as `Samples`, refusing any that a simulation could not finish."""
    if not isinstance(samples, Samples | Sample):
        raise InputError(f"expected Samples, such as instance.sample(5), not {samples!r:.40}")
    days = Samples(*samples) if isinstance(samples, Sample) else samples
    if days.demand.shape[1] != instance.n_edges:
        raise InputError(
            f"the samples have {days.demand.shape[1]} edges, "
            f"but {instance.name} has {instance.n_edges}"
        )

    def describe(day: int, edge: int) -> str:
        tail, head = (instance.nodes[node] for node in instance.ends[edge])
        return f"sample {day}: edge ({tail}, {head})"

    most = MAX_LOADS_PER_TASK * instance.capacity
    for what, values, allowed, wanted in (
        ("demand", days.demand, (days.demand >= 0) & (days.demand <= most), f"from 0 to {most:g}"),
        ("cost", days.cost, days.cost >= 0, "0 or more (infinity closes the road)"),
    ):
        if not allowed.all():
            day, edge = np.argwhere(~allowed)[0]
            raise InputError(
                f"{describe(day, edge)} has a {what} of {values[day, edge]:g}; it must be {wanted}"
            )
    closed = np.isinf(days.cost)
    for day in np.flatnonzero(closed.any(axis=1)):
        part = components(instance.n_nodes, instance.ends[~closed[day]])
        cut_off = instance.required & (part[instance.ends] != part[instance.depot]).any(axis=1)
        if cut_off.any():
            raise InputError(
                f"{describe(int(day), int(cut_off.argmax()))} is a task that closed roads cut off "
                "from the depot"
            )
    return days
