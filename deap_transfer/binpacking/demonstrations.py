"""What an apprentice sees of an expert: the features of bins, and which were selected."""

from __future__ import annotations

import numpy as np

from deap_transfer.binpacking.items import Distribution
from deap_transfer.binpacking.matrix import active_cells
from deap_transfer.binpacking.packer import Policy, pack
from deap_transfer.kernel import jit


def features(distribution: Distribution, spaces: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return the six features in Table 1 of Asta et al., a row for each space and item size."""
    capacity, left = distribution.capacity, spaces - sizes
    spread = max(distribution.largest - distribution.smallest, 1)
    return np.column_stack(
        [
            (sizes - distribution.smallest) / spread,
            spaces / capacity,
            sizes / capacity,
            sizes / spaces,
            left / capacity,
            left / spread,
        ]
    )


def demonstrate(
    policy: Policy, distribution: Distribution, n_items: int, share: float, rng: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """Let a policy pack a stream, and record this share of its decisions.

    Returns each distinct row of features, and how often a bin with it was rejected and selected.
    """
    counts = np.zeros((2, *active_cells(distribution).shape), np.int64)
    packing = pack(distribution.sample(n_items, rng), distribution.capacity, policy, seed=rng)
    recorded = rng.random(n_items) < share
    replay(packing.items, packing.assignment, recorded, distribution.smallest, counts[0], counts[1])
    spaces, sizes = np.nonzero(counts.any(axis=0))
    return features(distribution, spaces, sizes), *counts[:, spaces, sizes]


@jit
def replay(
    items: np.ndarray,
    assignment: np.ndarray,
    recorded: np.ndarray,
    smallest: int,
    rejections: np.ndarray,
    selections: np.ndarray,
) -> None:
    """Count decisions by ``[space, size]``.

    Only the bins older than the chosen one count as rejected: an expert that scans from the oldest
    bin never judged the others. The empty bin is not recorded.
    """
    capacity = len(rejections) - 1
    space = np.full(len(items), capacity)
    next_open = np.arange(1, len(items) + 2)  # a list of the open bins; the last entry is its head
    next_open[-1] = 0
    for index, size in enumerate(items):
        chosen = assignment[index]
        if recorded[index]:
            before, number = -1, next_open[-1]
            while number != chosen:
                if space[number] < smallest:
                    next_open[before] = next_open[number]
                else:
                    before = number
                    if size <= space[number]:
                        rejections[space[number], size] += 1
                number = next_open[number]
            if space[chosen] < capacity:
                selections[space[chosen], size] += 1
        space[chosen] -= size
