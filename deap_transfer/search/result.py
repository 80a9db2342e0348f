"""What a run found."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from deap import gp, tools

from deap_transfer.archive import Archive
from deap_transfer.search.settings import Stop


class Gain(NamedTuple):
    """How much less the new tree costs than the old one, on samples or rows that did not train it.

    `low` and `high` bound the 95% interval of the `mean`. They are None if there is just one
    cost to compare. With no validation data that is the training cost, which may be overfitted.
    """

    mean: float
    low: float | None = None
    high: float | None = None

    @classmethod
    def between(cls, new: np.ndarray, old: np.ndarray, rivals: int = 1) -> Gain:
        """Return the mean of ``old - new`` with its 95% interval, by Student's t.

        The best of several `rivals` has been lucky on the costs that chose it, so the interval is
        widened to hold for them all at once (Bonferroni).
        """
        from scipy.special import stdtrit  # slow to import

        gains = np.where(old == new, 0.0, old - new)
        mean = float(gains.mean())
        if len(gains) < 2:
            return cls(mean)
        if not math.isfinite(mean):
            return cls(mean, mean, mean)
        error = gains.std(ddof=1) / math.sqrt(len(gains))
        reach = float(stdtrit(len(gains) - 1, 1 - 0.025 / rivals) * error)
        return cls(mean, mean - reach, mean + reach)

    def __str__(self) -> str:
        if self.low is None:
            return f"{self.mean:.4g} (no interval, for want of validation cases)"
        return f"{self.mean:.4g} (95% interval {self.low:.4g} to {self.high:.4g})"


class Conclusion(NamedTuple):
    """The tree that `retrain` returns, its training cost, and how it differs from the old one."""

    best: Any
    cost: float
    gain: Gain | None = None
    changes: Sequence[str] = ()


@dataclass(frozen=True)
class Result:
    """What a run found.

    Attributes
    ----------
    best
        After `train`, the last generation's best tree in training: fitness on different samples
        cannot be compared, so earlier generations do not compete. After `retrain`, the tree that
        validation chose: a new one, pruned, or the old one. With several primitive sets it is a
        list of trees.
    test_cost
        Its mean cost on the problem's test set, or None if there is none.
    archive
        The run's generations, for a later run to learn from.
    logbook
        A row a generation: ``gen``, ``evaluations`` (trees x samples so far), the ``best`` and
        ``mean`` training cost, and the mean ``size`` of a tree.
    champions
        Each generation's best tree in training. The last is `best`.
    seconds
        The run's wall time without the test, summed over resumes.
    stopped
        ``"goal"``, ``"stall"`` or ``"time"`` if that limit ended the search, else None.
    old, old_test_cost, gain
        After `retrain`: the source's champion, its test cost, and what `best` gains over it, as
        ``(mean, low, high)``. They are None if no champion of a source runs on this problem.
    changes
        After `retrain` on a table, sentences that say how `best` differs from the old tree.
    """

    best: gp.PrimitiveTree
    test_cost: float | None
    archive: Archive
    logbook: tools.Logbook = field(repr=False)
    champions: Sequence[gp.PrimitiveTree] = field(repr=False)
    seconds: float = field(default=0.0, compare=False)
    stopped: Stop | None = None
    old: gp.PrimitiveTree | None = field(default=None, repr=False)
    old_test_cost: float | None = None
    gain: Gain | None = None
    changes: Sequence[str] = field(default=(), kw_only=True)

    @property
    def kept_old(self) -> bool:
        """Whether `retrain` found nothing clearly better, so that `best` is the old tree."""
        return self.old is not None and str(self.old) == str(self.best)

    def __str__(self) -> str:
        last = self.logbook[-1]
        test = "" if self.test_cost is None else f", test cost {self.test_cost:.6g}"
        reasons = {None: "", "goal": ", goal reached", "stall": ", stalled", "time": ", time is up"}
        stop = reasons[self.stopped]
        lines = [
            f"{len(self.logbook)} generation(s), {last['evaluations']:,} evaluations{stop}: "
            f"training cost {last['best']:.6g}{test}"
        ]
        if self.kept_old:
            lines.append("No new tree was clearly better, so this is the old one:")
        elif self.gain is not None:
            old = (
                "" if self.old_test_cost is None else f"; its test cost is {self.old_test_cost:.6g}"
            )
            lines.append(f"Gain over the old tree: {self.gain}{old}")
            if old and self.gain.mean > 0 and (self.test_cost or 0) > (self.old_test_cost or 0):
                lines.append("The test disagrees, so compare the two on more samples.")
        return "\n".join([*lines, *self.changes, str(self.best)])
