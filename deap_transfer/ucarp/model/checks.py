"""Whether a day can be simulated on an instance."""

from __future__ import annotations

import numpy as np

from deap_transfer.errors import InputError
from deap_transfer.ucarp.model.graph import cut_off
from deap_transfer.ucarp.model.instance import MAX_LOADS_PER_TASK, Instance, describe, graph_of
from deap_transfer.ucarp.model.samples import Sample, Samples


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
    most = MAX_LOADS_PER_TASK * instance.capacity
    for what, values, allowed, wanted in (
        ("demand", days.demand, (days.demand >= 0) & (days.demand <= most), f"from 0 to {most:g}"),
        ("cost", days.cost, days.cost >= 0, "0 or more (infinity closes the road)"),
    ):
        if not allowed.all():
            day, edge = np.argwhere(~allowed)[0]
            raise InputError(
                f"sample {day}: {describe(instance.edge(edge))} has a {what} of "
                f"{values[day, edge]:g}; it must be {wanted}"
            )
    closed = np.isinf(days.cost)
    for day in np.flatnonzero(closed.any(axis=1)):
        try:
            returns = require_access(instance, instance.required, closed[day])
        except InputError as error:
            raise InputError(f"sample {day}: {error}") from None
        # A vehicle learns of a closure only when it is there, and could not turn back. So a
        # one-way street into a dead end is closed at its entrance.
        tails, heads = instance.ends.T
        closed[day] |= instance.one_way & returns[tails] & ~returns[heads]
    return Samples(days.demand, np.where(closed, np.inf, days.cost)) if closed.any() else days


def require_access(instance: Instance, tasks: np.ndarray, closed: np.ndarray) -> np.ndarray:
    """Refuse closures that cut a task off. Mark the nodes from which the depot can be reached."""
    graph = graph_of(instance)
    reached, returns = graph.without(closed).access(instance.depot)
    if found := cut_off(graph, tasks, reached, returns):
        street = describe(instance.edge(found[0]))
        raise InputError(f"{street} is a task that closed roads cut off: it {found[1]}")
    return returns
