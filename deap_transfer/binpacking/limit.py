"""The fullness that no policy can exceed in the long run."""

from __future__ import annotations

import numpy as np

from deap_transfer.binpacking.items import Distribution, as_distribution
from deap_transfer.errors import InputError

MAX_VARIABLES = 300_000


def fullness_limit(distribution: Distribution | str) -> float:
    """Return the best fullness, from 0 to 1, that any packing approaches on long streams.

    This is the linear program of Csirik et al. Its variables are the rates, per item, at which each
    size is put on each load. It holds for offline packing too.
    """
    from scipy.optimize import linprog
    from scipy.sparse import coo_array

    distribution = as_distribution(distribution)
    capacity, occurs = distribution.capacity, distribution.probabilities > 0
    sizes, chances = distribution.sizes[occurs], distribution.probabilities[occurs]
    loads_under = capacity - sizes + 1
    if loads_under.sum() > MAX_VARIABLES:
        raise InputError(
            f"the linear program for {distribution} would have {loads_under.sum():,} variables, "
            f"and the limit is {MAX_VARIABLES:,}"
        )
    kind = np.repeat(np.arange(len(sizes)), loads_under)
    load = np.concatenate([np.arange(count) for count in loads_under])
    column, ones = np.arange(len(kind)), np.ones(len(kind))

    arrivals = coo_array((ones, (kind, column)))
    shape = capacity + 1, len(kind)
    leaving = coo_array((ones, (load, column)), shape)
    reaching = coo_array((ones, (load + sizes[kind], column)), shape)
    # Open as few bins as possible. Every item is placed; no more bins leave a load than reach it.
    solution = linprog(
        (load == 0).astype(float),
        A_ub=(leaving - reaching).tocsr()[1:],
        b_ub=np.zeros(capacity),
        A_eq=arrivals,
        b_eq=chances,
        method="highs-ipm",
    )
    return min(1.0, float(sizes @ chances / (capacity * solution.fun)))
