"""Choosing among the last few trees, on the same samples."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

_TIE = 0.5  # standard errors


def lead(better: np.ndarray, worse: np.ndarray) -> float:
    """Return by how many standard errors one tree beats another on the same samples.

    This is the larger of the normal scores of the sign-flip test and of Wilcoxon's signed-rank
    test: squared errors are so skewed that the first alone misses a tree that wins on every row.
    It is 0 unless the mean cost is lower, and infinite if only the other tree ever fails.
    """
    if not better.mean() < worse.mean():
        return 0.0
    if not np.isfinite(better).all() or not np.isfinite(worse).all():
        return math.inf
    gains = (worse - better)[worse != better]
    sizes = np.sort(np.abs(gains))
    ranks = (sizes.searchsorted(abs(gains)) + sizes.searchsorted(abs(gains), "right") + 1) / 2
    scores = (gains / sizes[-1], np.sign(gains) * ranks)
    return max(float(each.sum() / np.linalg.norm(each)) for each in scores)


def choose(costs: np.ndarray, sizes: Sequence[int], old: np.ndarray | None, margin: float) -> int:
    """Return the row of the tree to keep, or -1 for the old one.

    A tree must `lead` the `old` costs by `margin`. Of those that do, the smallest is kept that
    cannot be told apart from the best.
    """
    rows = [row for row, own in enumerate(costs) if old is None or lead(own, old) >= margin]
    if not rows:
        return -1
    rows.sort(key=lambda row: costs[row].mean())
    tied = [row for row in rows if lead(costs[rows[0]], costs[row]) < _TIE]
    return min(tied, key=sizes.__getitem__)
