"""The steps that a table adds to the search of `retrain`, and its choice of the result."""

from __future__ import annotations

import math
import random
from collections.abc import Sequence
from functools import partial

import numpy as np
from deap import gp

from deap_transfer.racing.editing import Nodes
from deap_transfer.search.pruning import prune
from deap_transfer.search.result import Conclusion, Gain
from deap_transfer.search.tables.algebra import is_number
from deap_transfer.search.tables.changes import changes
from deap_transfer.search.tables.correction import Correction, Posterior
from deap_transfer.search.tables.data import Dataset, Rows
from deap_transfer.search.tables.description import PER_MISTAKE, Description
from deap_transfer.search.tables.edits import Edits, fit
from deap_transfer.trees.grammar import Trees, spelling
from deap_transfer.trees.limits import Limits

_FITTED_ROWS = 1_000  # in the search; the result is fitted to all
_NODES_A_GENERATION = 20  # a larger tree takes longer to edit, so it is edited less often
_MOST_EDITS = 12  # in a row
_WIDEST = Limits(height=90, size=1_500)  # what Python and the kernel can still run when edited
_DOUBT = 0.9  # a length is a sum over rows, and by chance is off by this times their square root
_CORRECTION_LENGTH = 5.0  # in nats, for two classes


class Refitting:
    """Edits the leaders of a search on a table, and concludes it.

    Attributes
    ----------
    description
        What gives the search its costs.
    """

    def __init__(
        self, data: Dataset, held_out: Rows | None, old_trees: Trees, limits: Limits, seed: int
    ) -> None:
        self._data, self._held_out, self._limits = data, held_out, limits.otherwise(_WIDEST)
        errors = data.test_costs(data.rows, old_trees) if old_trees else np.array([np.inf])
        self._old = old_trees[int(errors.argmin())] if np.isfinite(errors.min()) else None
        rng = np.random.default_rng(seed)
        self.description = Description(data, self._old, rng)
        self._edits = Edits(data, self.description, rng) if data.algebra.has_arithmetic else None
        self._rows = data.rows.spread(_FITTED_ROWS)
        self._constant = [data.algebra.number(np.average(data.rows.y, weights=data.rows.weights))]
        self._steps: dict[tuple[str, ...], tuple[Nodes, Nodes]] = {}  # only to save time

    @np.errstate(all="ignore")
    def refine(self, leaders: Trees, generation: int) -> list[Nodes]:
        """Return edits of the best tree, and of another after it was fitted anew."""
        if self._edits is None:
            return []
        if generation:
            trees, other = self._climb(list(leaders[0])), list(random.choice(leaders))
            if random.random() * len(other) < _NODES_A_GENERATION:
                trees += self._climb(self._best(self._restarts(other)), 1)
            return trees
        old = list(self._old or ())
        starts = [old, self._best(self._restarts(old))] if old else []
        return [tree for start in [*starts, self._constant] for tree in self._climb(start, bold=2)]

    def _restarts(self, tree: Nodes) -> list[Nodes]:
        """Return a tree with all of its constants fitted, and with a line fitted around it."""
        assert self._edits is not None
        algebra = self._data.algebra
        line = algebra.plus(self._data.rows.y.std(), algebra.times(1, tree))
        lined = [fit(self._data, self._rows, line, [[1], [3]])] if self._limits.allow(line) else []
        groups = self._edits.constants(tree, new_only=False)
        return [fit(self._data, self._rows, tree, groups), *lined]

    def _fitted(self, tree: Nodes, rows: Rows) -> Nodes:
        assert self._edits is not None
        return fit(self._data, rows, tree, self._edits.constants(tree, new_only=True))

    def _best(self, trees: Sequence[Nodes]) -> Nodes:
        return trees[int(self.description.costs(trees).argmin())]

    def _climb(self, tree: Nodes, edits: int = _MOST_EDITS, bold: int = 0) -> list[Nodes]:
        """Edit a tree for as long as that lowers its cost, and return each stage, the last first.

        Some edits pay only together, so `bold` more are made that only lower the error.
        """
        assert self._edits is not None
        if not self._limits.allow(tree):
            return []
        if not edits:
            return [tree]
        if (key := spelling(tree)) not in self._steps:
            allowed = filter(self._limits.allow, self._edits.of(tree))
            trees = [tree, *(self._fitted(each, self._rows) for each in allowed)]
            closest = trees[int(self._data.test_costs(self._rows, trees).argmin())]
            self._steps[key] = self._best(trees), closest
        cheapest, closest = self._steps[key]
        if spelling(cheapest) != key:
            return [*self._climb(cheapest, edits - 1, bold), tree]
        if bold and len(tree) < _NODES_A_GENERATION and spelling(closest) != key:
            return [*self._climb(closest, edits - 1, bold - 1), tree]
        return [tree]

    @np.errstate(all="ignore")
    def conclude(self, trees: Trees) -> Conclusion:
        """Return the result, its training error, its gain and its changes."""
        data, old = self._data, self._old
        kept = [old] if old is not None and self._limits.allow(old) else []
        best = self._best([*kept, *sorted(filter(self._limits.allow, trees), key=len)] or trees)
        errors, left_out = partial(data.test_costs, data.rows), None
        if self._edits is not None and self._limits.allow(best) and np.isfinite(errors([best])[0]):
            edited = self._fitted(self._climb(list(best))[0], data.rows)
            best = self._best([best, edited])
            best, left_out = self._corrected(kept if best is old else [*kept, best])
            if old is None:  # on two or three rows, a short tree may fit worse than their mean
                best = [best, self._constant][int(errors([best, self._constant]).argmin())]
        elif best is not old:
            best = prune(best, data.algebra.type_, data.behaviour, [(errors, 1)], math.inf)
        best = best if best is old else gp.PrimitiveTree(best)
        if old is None:
            return Conclusion(best, float(errors([best])[0]))
        if kept and np.greater(*errors([best, old])):  # limits can cut a correction short
            best = old
        if self._held_out is not None:
            gain = Gain.between(*data.case_costs(self._held_out, [best, old]))
            best = old if kept and not gain.mean > 0 else best
        elif left_out is not None:
            before = data.case_costs(data.rows, [old])[0]
            gain = Gain.between(data.errors(left_out, data.rows), before)
        else:
            gain = Gain(float(np.subtract(*errors([old, best]))))
        gain = Gain(0.0, 0.0, 0.0) if best is old else gain
        sentences = changes(data.algebra, list(old), list(best))
        return Conclusion(best, float(errors([best])[0]), gain, sentences)

    def _corrected(self, trees: list[Nodes]) -> tuple[Nodes, np.ndarray]:
        """Correct some trees, and return the result with its values for rows left out."""
        probes = self.description.probes
        if not np.isfinite(self._data.predictions(trees, probes)).all():
            probes = self._data.rows.columns  # a tree is undefined between the rows
        correction = Correction(self._data, trees[-1], probes)
        # Corrected, the constant is a regression that owes nothing to the source.
        is_constant = len(trees[-1]) == 1 and is_number(trees[-1][0])
        trees = trees if is_constant else [*trees, self._constant]
        choose = self._fewest_mistakes if self._data.metric == "error_rate" else self._averaged
        return choose(trees, correction)

    def _fewest_mistakes(
        self, trees: list[Nodes], correction: Correction
    ) -> tuple[Nodes, np.ndarray]:
        """Choose by mistakes, since a tree's values need not be near the labels."""
        data, rows, options = self._data, self._data.rows, []
        for tree, values in zip(trees, data.predictions(trees, rows.columns), strict=True):
            length, posterior = self.description.length(tree)[0], correction.posterior(tree)
            corrected = correction.written([tree], posterior, self._limits)
            options.append((length, tree, values))
            options.append((length + _CORRECTION_LENGTH, *corrected))
        per_error = np.inf if self.description.is_whole else PER_MISTAKE * rows.count
        return min(options, key=lambda o: data.errors(o[2], rows).mean() + o[0] / per_error)[1:]

    def _averaged(self, trees: list[Nodes], correction: Correction) -> tuple[Nodes, np.ndarray]:
        """Average the corrected trees, each by how briefly it describes the rows."""
        rows, description, posteriors = self._data.rows, self.description, []
        for tree in trees:
            length, unchanged, noise, probed, values, left_out = correction.posterior(tree)
            own, fitted = description.length(tree)
            length += own * rows.count / description.spare_rows(fitted)
            if own:
                length += rows.count / 2 * np.log(description.wildness([tree])[0])
            left_out *= rows.count / max(rows.count - fitted, 1)  # its constants saw every row
            posteriors.append(Posterior(length, unchanged, noise, probed, values, left_out))
        lengths = np.array([each.length for each in posteriors])
        if trees[0] is self._old:
            chance = posteriors[0].unchanged / np.exp(lengths[0] - lengths).sum()
            if chance > 0.5:  # that nothing has changed
                return trees[0], rows.y - posteriors[0].left_out
        shares = np.exp((lengths.min() - lengths) / (_DOUBT * math.sqrt(rows.count)))
        mean = Posterior(*(shares @ each / shares.sum() for each in zip(*posteriors, strict=True)))
        trees = [trees[index] for index in lengths.argsort()]
        return correction.written(trees, mean, self._limits)
