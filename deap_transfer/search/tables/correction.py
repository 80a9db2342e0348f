"""A shrunken correction of a tree: an offset, a gain, linear terms and products of two columns.

Real drift is seldom one clean edit. This is Bayesian linear regression on the tree's misses,
averaged over how strong each of the four groups may be, so that no row need be held out.
"""

from __future__ import annotations

from functools import cache
from itertools import combinations_with_replacement, product
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from deap_transfer.racing.editing import Nodes
from deap_transfer.search.tables.data import Dataset
from deap_transfer.trees.limits import Limits

# The variance that each group may explain, as a multiple of the noise's. The first row is all 0.
_OFFSET = 0.3, 5, 300
_LINEAR = 0.3, 1.5, 8, 40, 200
_PRODUCTS = 0.1, 0.5, 3
_GAIN = 0, 1, 30
_STRENGTHS = np.array([(0, 0, 0, 0), *product(_OFFSET, _LINEAR, _PRODUCTS, _GAIN)])
_UNCHANGED = 0.8  # the prior probability that the tree needs no correction
_PRIORS = np.r_[_UNCHANGED, np.full(len(_STRENGTHS) - 1, (1 - _UNCHANGED) / (len(_STRENGTHS) - 1))]
_NEGLIGIBLE = 0.01  # of the noise's variance: terms that add up to less are left out
_TOO_FAR = 0.1  # likewise: a tree that misses its posterior by more was cut short
_FEWEST_ROWS = 12  # with fewer, the spread of a column is too uncertain to scale a term by
_MOST_COLUMNS, _MOST_FACTORS = 100, 10  # for linear terms, and for products
_blas = cache(ThreadpoolController)


class Posterior(NamedTuple):
    """What the rows say of a tree with its correction.

    Attributes
    ----------
    length
        The nats that it takes to describe the tree's misses.
    unchanged
        The probability that the tree needs no correction.
    noise
        The variance that no correction explains.
    probed
        The corrected values on the probes.
    fitted, left_out
        The corrected values on the rows, and what each row would be missed by if the correction had
        not seen it.
    """

    length: float
    unchanged: float
    noise: float
    probed: np.ndarray
    fitted: np.ndarray
    left_out: np.ndarray


class Correction:
    """Corrects trees on one table. The `leader` is the best tree so far."""

    def __init__(self, data: Dataset, leader: Nodes, probes: np.ndarray) -> None:
        self._data, self._probes, rows = data, probes, data.rows
        self._terms, self._groups = _terms(data, leader)
        self._roots = np.sqrt(rows.weights)
        if data.metric == "mae":  # Huber's weights, so that an outlier pulls no harder than others
            sizes = np.abs(rows.y - data.predictions([leader], rows.columns)[0]) + data.rounding
            self._roots *= np.sqrt(np.minimum(1, np.median(sizes) / sizes))

    def posterior(self, tree: Nodes) -> Posterior:
        """Regress a tree's misses on the terms, and on the tree itself for the gain."""
        with _blas().limit(limits=1):  # On matrices this small, more threads only spin.
            return self._posterior(tree)

    def _posterior(self, tree: Nodes) -> Posterior:
        data, rows, roots = self._data, self._data.rows, self._roots
        terms, groups = [*self._terms, tree], np.r_[self._groups, 3]
        design, probed = (data.predictions(terms, each) for each in (rows.columns, self._probes))
        middle, spread = design.mean(axis=1, keepdims=True), design.std(axis=1, keepdims=True)
        spread[spread <= 1e-9 * np.abs(middle)] = np.inf
        middle[0], spread[0] = 0, 1
        spread *= np.sqrt(np.bincount(groups)[groups])[:, None]
        features, misses = (design - middle) / spread * roots, (rows.y - design[-1]) * roots

        # The regression is done in the span of the features, which does not grow with the rows.
        span, reduced = np.linalg.qr(features.T)
        inside = misses @ span
        kernels = [part @ part.T for part in (reduced[:, groups == group] for group in range(4))]
        covariances = np.eye(len(inside)) + np.tensordot(_STRENGTHS, kernels, 1)
        solved = np.linalg.solve(covariances, inside[None, :, None])[..., 0]
        noise = (solved @ inside + np.sum((misses - span @ inside) ** 2)) / len(misses)
        noise = np.maximum(noise, data.rounding**2)
        lengths = (rows.count * np.log(noise) + np.linalg.slogdet(covariances)[1]) / 2
        lengths -= np.log(_PRIORS)
        length = -np.logaddexp.reduce(-lengths)
        chances = np.exp(length - lengths)
        coefficients = chances @ (_STRENGTHS[:, groups] * (solved @ reduced))

        smoother = np.eye(len(inside)) - np.linalg.inv(covariances[chances.argmax()])
        leverages = np.sum(span @ smoother * span, axis=1)
        left = (misses - coefficients @ features) / roots
        corrected = probed[-1] + coefficients @ ((probed - middle) / spread)
        return Posterior(
            length, chances[0], chances @ noise, corrected, rows.y - left, left / (1 - leverages)
        )

    def written(
        self, trees: list[Nodes], mean: Posterior, limits: Limits
    ) -> tuple[Nodes, np.ndarray]:
        """Return a tree that stands for a posterior, and its values for rows left out.

        It is the first of the `trees` with some terms, unless the limits leave too few for that.
        """
        data, options = self._data, []
        for first, tree in enumerate(trees):
            result = self._with_terms([tree, *trees[:first], *trees[first + 1 :]], mean, limits)
            gap = np.mean((data.predictions([result], self._probes)[0] - mean.probed) ** 2)
            options.append((gap, result))
            if not gap > _TOO_FAR * mean.noise:
                break
        result = min(options, key=lambda option: option[0])[1]
        unwritten = mean.fitted - data.predictions([result], data.rows.columns)[0]
        return result, data.rows.y - mean.left_out - unwritten

    def _with_terms(self, trees: list[Nodes], mean: Posterior, limits: Limits) -> Nodes:
        """Add to the first tree as few terms as stand for a posterior. Any tree may be one."""
        algebra, best = self._data.algebra, trees[0]
        terms = [self._terms[0], *trees, *self._terms[1:]]
        values = self._data.predictions(terms, self._probes)
        wanted, sizes = mean.probed - values[1], np.array([1, 1, *map(len, terms[2:])])
        for fit in _fewest(values, sizes, wanted, _NEGLIGIBLE * mean.noise):
            scaled = algebra.times(1 + fit.pop(1), trees[0]) if 1 in fit else trees[0]
            parts = [algebra.times(c, terms[index] if index else []) for index, c in fit.items()]
            if limits.allow(longer := algebra.total([scaled, algebra.total(parts)])):
                best = longer
        return best


def _terms(data: Dataset, leader: Nodes) -> tuple[list[Nodes], np.ndarray]:
    """Return the terms of a correction, and the group of each.

    A wide table has too many, so the leader's columns go first. To pick columns by the misses
    would make noise look like drift.
    """
    algebra, columns = data.algebra, data.rows.columns
    varying = [column for column in algebra.variables if np.ptp(columns[column])]
    varying = varying if data.rows.count >= _FEWEST_ROWS else []
    varying.sort(key=lambda column: algebra.variables[column] not in leader)

    def centred(column: int) -> Nodes:
        variable, mean = [algebra.variables[column]], columns[column].mean()
        return algebra.plus(-mean, variable) if abs(mean) > columns[column].std() / 2 else variable

    pairs = combinations_with_replacement(map(centred, sorted(varying[:_MOST_FACTORS])), 2)
    groups = [
        [[algebra.number(1)]],
        [[algebra.variables[column]] for column in sorted(varying[:_MOST_COLUMNS])],
        [[algebra.multiply, *first, *second] for first, second in pairs],
    ]
    terms = [term for group in groups for term in group]
    return terms, np.repeat(range(3), list(map(len, groups)))


def _fewest(
    terms: np.ndarray, sizes: np.ndarray, wanted: np.ndarray, tolerance: float
) -> list[dict[int, float]]:
    """Return ever closer fits of `wanted` by more and more terms, as coefficients by index.

    This is forward selection. The first term, the offset, is in every fit.
    """
    norms = np.linalg.norm(terms, axis=1) + 1e-300
    units = rest = terms / norms[:, None]
    left, best, chosen, fits = wanted, 0, [], []
    while np.mean(left**2) > tolerance and best not in chosen:
        chosen.append(best)
        direction = rest[best] / np.linalg.norm(rest[best])
        left = left - direction @ left * direction
        rest = rest - np.outer(rest @ direction, direction)
        coefficients = np.linalg.lstsq(units[chosen].T, wanted, rcond=None)[0] / norms[chosen]
        fits.append(dict(zip(chosen, coefficients.tolist(), strict=True)))
        gains = (rest @ left) ** 2 / np.maximum(np.sum(rest**2, axis=1), 1e-18)
        best = int(np.argmax(gains / (sizes + 3)))  # a coefficient and two signs come with each
    return fits
