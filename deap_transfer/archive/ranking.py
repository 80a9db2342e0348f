"""What "best" means, for any weights and in the presence of NaN."""

from __future__ import annotations

import math
from collections.abc import Sequence
from types import SimpleNamespace

import numpy as np
from deap import tools

Fitness = tuple[float, ...]
# With more, few trees dominate any other, and the fitness is most likely one error a test case.
MOST_PARETO_OBJECTIVES = 3


def is_usable(fitness: Fitness) -> bool:
    """Tell whether a fitness is set and free of NaN."""
    return bool(fitness) and not any(map(math.isnan, fitness))


def total_loss(fitness: Fitness, weights: Sequence[float]) -> float:
    """Return the weighted sum of a fitness, lower for a better one. An unusable one is infinite."""
    loss = -sum(value * weight for value, weight in zip(fitness, weights, strict=False) if weight)
    return loss if fitness and not math.isnan(loss) else math.inf


def best_first(fitnesses: Sequence[Fitness], weights: Sequence[float]) -> list[int]:
    """Return the indices of `fitnesses`, best first. Ties keep their order.

    Several objectives are ordered by non-dominated rank, then by crowding distance.
    An unset or NaN fitness ranks last.
    """
    usable = [index for index, fitness in enumerate(fitnesses) if is_usable(fitness)]
    rest = sorted(set(range(len(fitnesses))).difference(usable))
    if not usable:
        return rest
    signs = np.sign(weights)
    gains = np.where(signs == 0, 0.0, [fitnesses[index] for index in usable]) * signs
    order = np.argsort(-gains[:, 0], kind="stable") if len(weights) == 1 else _by_fronts(gains)
    return [usable[index] for index in order] + rest


def _by_fronts(gains: np.ndarray) -> np.ndarray:
    # DEAP's sort takes medians, which infinities would spoil. Ranks dominate alike.
    ranks = np.column_stack([np.unique(column, return_inverse=True)[1] for column in gains.T])
    points = [
        SimpleNamespace(index=index, fitness=SimpleNamespace(wvalues=tuple(row)))
        for index, row in enumerate(ranks.tolist())
    ]
    order = []
    for front in tools.sortLogNondominated(points, len(points)):
        members = np.sort([point.index for point in front])
        order.append(members[np.argsort(-_crowding(gains[members]), kind="stable")])
    return np.concatenate(order)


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
