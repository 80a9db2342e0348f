"""What "best" means, for any weights and in the presence of NaN."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

Fitness = tuple[float, ...]
# With more, few trees dominate any other, and the fitness is most likely one error a test case.
_MOST_PARETO_OBJECTIVES = 3


def is_usable(fitness: Fitness) -> bool:
    """Tell whether a fitness is set and free of NaN."""
    return bool(fitness) and not any(map(math.isnan, fitness))


def total_loss(fitness: Fitness, weights: Sequence[float]) -> float:
    """Return the weighted sum of a fitness, lower for a better one. An unusable one is infinite."""
    loss = -sum(value * weight for value, weight in zip(fitness, weights, strict=False) if weight)
    return loss if fitness and not math.isnan(loss) else math.inf


def as_costs(fitnesses: Sequence[Fitness], weights: Sequence[float]) -> tuple[float, ...]:
    """Return each fitness of one objective as a cost. One that is not set is NaN."""
    return tuple(-weights[0] * each[0] if each else math.nan for each in fitnesses)


def ranks_by_fronts(weights: Sequence[float]) -> bool:
    """Tell whether there are two or three objectives. Any other number is summed."""
    return 1 < len(weights) <= _MOST_PARETO_OBJECTIVES


def levels(fitnesses: Sequence[Fitness], weights: Sequence[float]) -> np.ndarray:
    """Return each fitness as one number, lower for a better one, or NaN if it is unusable.

    That is its weighted sum, or the number of its non-dominated front.
    """
    found = np.full(len(fitnesses), np.nan)
    usable = [index for index, fitness in enumerate(fitnesses) if is_usable(fitness)]
    if usable:
        losses = _losses([fitnesses[index] for index in usable], weights)
        with np.errstate(over="ignore", invalid="ignore"):
            found[usable] = _fronts(losses) if ranks_by_fronts(weights) else losses.sum(axis=1)
    return found


def best_first(fitnesses: Sequence[Fitness], weights: Sequence[float]) -> list[int]:
    """Return the indices of `fitnesses` by their `levels`. Ties keep their order.

    Within a front, the least crowded come first, and of its ends the one that is best in the first
    objective. An unset or NaN fitness ranks last.
    """
    level, (room, first) = levels(fitnesses, weights), np.zeros((2, len(fitnesses)))
    if ranks_by_fronts(weights):
        for number in np.unique(level[~np.isnan(level)]):
            members = np.flatnonzero(level == number).tolist()
            losses = _losses([fitnesses[index] for index in members], weights)
            room[members], first[members] = _crowding(-losses), losses[:, 0]
    return np.lexsort((first, -room, level)).tolist()


def _losses(fitnesses: Sequence[Fitness], weights: Sequence[float]) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.where(np.equal(weights, 0), 0.0, fitnesses) * np.negative(weights)


def _fronts(losses: np.ndarray) -> np.ndarray:
    import moocore  # slow to import

    # Ranks dominate just as the values do, and hold no infinity.
    ranks = [np.unique(column, return_inverse=True)[1] for column in losses.T]
    return moocore.pareto_rank(np.column_stack(ranks))


def _crowding(front: np.ndarray) -> np.ndarray:
    """NSGA-II's crowding distance, with an infinity held at the last finite value."""
    distance = np.zeros(len(front))
    for column in front.T:
        order = np.argsort(column, kind="stable")
        finite = column[np.isfinite(column)]
        if finite.size and finite.min() < finite.max():
            line = np.clip(column[order], finite.min(), finite.max()) / 2
            distance[order[1:-1]] += (line[2:] - line[:-2]) / (line[-1] - line[0])
        distance[order[[0, -1]]] = np.inf
    return distance
