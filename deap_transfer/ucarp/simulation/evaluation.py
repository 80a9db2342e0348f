"""Running policies: `evaluate` for costs, `simulate` for routes."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
from deap import gp

from deap_transfer import kernel
from deap_transfer.archive import Record, Tree
from deap_transfer.errors import InputError, TransferWarning
from deap_transfer.ucarp.model.instance import Instance, checked_samples
from deap_transfer.ucarp.model.routes import Routes
from deap_transfer.ucarp.model.samples import Sample, Samples
from deap_transfer.ucarp.policies.primitives import LANGUAGE, require_terminals
from deap_transfer.ucarp.policies.priorities import Policy, as_expression, as_priority
from deap_transfer.ucarp.simulation.compiled import simulate_block
from deap_transfer.ucarp.simulation.layout import layout_of
from deap_transfer.ucarp.simulation.plain import Day


def evaluate(
    instance: Instance,
    policies: Iterable[Policy] | Policy,
    samples: Samples | Sample,
    vehicles: int | None = None,
    *,
    pset: gp.PrimitiveSetTyped | None = None,
    threads: int | None = None,
) -> np.ndarray:
    """Return the total cost of every policy on every sample, as ``[policy, sample]``.

    Parameters
    ----------
    policies
        Trees, expressions and names of `RULES` run on the compiled simulator. Python functions
        (see `simulate`) run on the plain one.
    vehicles
        The size of the fleet; by default the instance's own.
    pset
        The trees' primitive set, if it is your own. One with a function that the compiled
        simulator lacks runs on the plain one, with a warning.
    threads
        By default, all cores. The result does not depend on it.
    """
    is_one = isinstance(policies, str | gp.PrimitiveTree | Record | Tree) or callable(policies)
    given: Any = [policies] if is_one else policies
    listed, fleet = list(map(as_expression, given)), instance.fleet(vehicles)
    days = checked_samples(instance, samples)
    if pset is not None and not runs_compiled(pset):
        return plain_costs(instance, listed, days, fleet, pset)
    is_tree = np.array([isinstance(policy, str | list) for policy in listed], bool)
    trees = [listed[index] for index in np.flatnonzero(is_tree)]
    functions = [listed[index] for index in np.flatnonzero(~is_tree)]
    costs = np.empty((len(listed), len(days)))
    costs[is_tree] = compiled_costs(instance, trees, days, fleet, threads)
    costs[~is_tree] = plain_costs(instance, functions, days, fleet, pset)
    return costs


def simulate(
    instance: Instance,
    policy: Policy,
    sample: Sample | Samples,
    vehicles: int | None = None,
    *,
    pset: gp.PrimitiveSetTyped | None = None,
) -> Routes:
    """Run one policy on one sample with the plain simulator, and return the routes.

    Parameters
    ----------
    policy
        A tree, an expression, the name of one of the `RULES`, or a function that returns an arc's
        priority; the lowest is served. A function names the terminals that it wants, as
        ``lambda CFH, CTD: CFH - CTD`` and the results of `gp.compile` do, or takes one object
        that has them all, as ``lambda arc: arc.CFH - arc.CTD`` does.
    """
    days = checked_samples(instance, sample)
    if len(days) != 1:
        raise InputError(f"simulate takes one sample, such as samples[0], not {len(days)}")
    return Day(instance, as_priority(policy, pset), days[0], instance.fleet(vehicles)).run()


def runs_compiled(pset: gp.PrimitiveSetTyped) -> bool:
    """Whether the compiled simulator knows all of the set's symbols. Warns if it does not."""
    require_terminals(pset.arguments)
    if foreign := kernel.foreign_symbols(pset):
        warnings.warn(
            f"the compiled simulator lacks {', '.join(foreign)} as this primitive set defines "
            "them, so the much slower plain simulator is used",
            TransferWarning,
            stacklevel=3,
        )
    return not foreign


def compiled_costs(
    instance: Instance, trees: Sequence[Policy], days: Samples, fleet: int, threads: int | None
) -> np.ndarray:
    """`evaluate` on the compiled simulator, for checked input. Equal trees are scored once."""
    forest, positions = LANGUAGE.encode(trees)
    totals = np.empty((len(forest.starts) - 1, len(days)))
    if totals.size:
        arrays = days.demand, days.cost, np.isinf(days.cost).any(axis=1), totals
        work = partial(simulate_block, layout_of(instance), forest, fleet, *arrays)
        kernel.in_threads(work, len(totals), len(days), threads)
    return totals[positions]


def plain_costs(
    instance: Instance,
    policies: Sequence[Policy],
    days: Samples,
    fleet: int,
    pset: gp.PrimitiveSetTyped | None,
) -> np.ndarray:
    """`evaluate` on the plain simulator, for checked input."""
    priorities = [as_priority(policy, pset) for policy in policies]
    costs = [Day(instance, one, day, fleet).run().total_cost for one in priorities for day in days]
    return np.reshape(costs, (len(policies), len(days)))
