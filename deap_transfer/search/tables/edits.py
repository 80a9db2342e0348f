"""Improving a tree by least squares: fitting its constants, and finding edits that help."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np

from deap_transfer.racing.editing import Nodes, span, spliced
from deap_transfer.search.tables.algebra import children, is_number
from deap_transfer.search.tables.data import Dataset, Rows
from deap_transfer.search.tables.description import PER_SYMBOL, Description
from deap_transfer.trees.walk import required_types

ByPlace = dict[int, np.ndarray]  # a value for each row, by the place of a node

_STEP = 1e-6  # of a finite difference, relative to the value
_DAMPINGS = np.array([1e-18, 1e-9, 1e-6, 1e-4, 1e-2, 0.1, 1, 10])[:, None]
_ITERATIONS, _SETTLED = 15, 1e-3
_FAR_FROM_ZERO = 1_000  # standard deviations
_SCREENED_ROWS = 256
_MEASURED_REMOVALS = 12  # how many have the length of their description worked out
_MOST_TERMS = 400  # of each kind
_MOST_EDITS = 50_000  # that are screened at once: a large tree is offered only the simpler terms
_ADDITIONS, _REPLACEMENTS, _REMOVALS = 4, 1, 2  # how many of the most promising edits are made


def fit(data: Dataset, rows: Rows, tree: Nodes, groups: Sequence[Sequence[int]]) -> Nodes:
    """Fit constants by Levenberg and Marquardt's method. A group of places shares one value."""
    if not groups:
        return tree
    places = [place for group in groups for place in group]
    owners = [number for number, group in enumerate(groups) for _ in group]
    predict = data.predictor.with_constants(tree, places, rows.columns)
    values = start = np.array([tree[group[0]].value for group in groups], float)
    for _ in range(_ITERATIONS):
        steps = _STEP * np.where(values == 0, 1, np.abs(values))
        misses = data.misses(rows, predict(np.vstack([values, values + np.diag(steps)])[:, owners]))
        slopes, error = _finite(misses[0] - misses[1:]), misses[0] @ misses[0]
        if not np.isfinite(error):
            break
        norms = np.linalg.norm(slopes, axis=1) + 1e-300
        left, singular, right = np.linalg.svd(_finite(slopes / norms[:, None]), False)
        moves = (singular / (singular**2 + _DAMPINGS) * (right @ misses[0])) @ left.T
        trials = values + moves * steps / norms * (norms > 1e-300)
        errors = np.fmin((data.misses(rows, predict(trials[:, owners])) ** 2).sum(axis=1), np.inf)
        if errors.min() < error:
            values = trials[errors.argmin()]
        if errors.min() >= (1 - _SETTLED) * error:
            break
    fitted = list(tree)
    for place, owner in zip(places, owners, strict=True):
        if abs(values[owner] - start[owner]) > 1e-12 * abs(start[owner]):
            value = float(f"{values[owner]:.13g}")
            fitted[place] = data.algebra.number(value, tree[place].ret)
    return fitted


class _Linearised(NamedTuple):
    """A tree, each node's value, and by how much the misses fall as that value rises.

    The `basis` spans what refitting the new constants can do, and the `misses` are without that.
    """

    tree: Nodes
    values: ByPlace
    effects: ByPlace
    misses: np.ndarray
    basis: np.ndarray


class Edits:
    """Proposes edits of a tree, judged by their effect on the misses to first order.

    An edit adds ``c * u`` to a node or multiplies it by ``1 + c * u``, for a small term ``u``,
    scales or shifts a variable wherever it stands, replaces a node by ``c * u``, or cuts a branch.
    """

    def __init__(self, data: Dataset, description: Description, rng: np.random.Generator) -> None:
        self._data, self._algebra, self._description = data, data.algebra, description
        self._rows = data.rows.spread(_SCREENED_ROWS)
        terms = [
            kind[index]
            for kind in self._small_terms()
            for index in np.sort(
                rng.permutation(len(kind))[: max(_MOST_TERMS, len(data.rows.columns))]
            )
        ]
        values = data.predictions(terms, self._rows.columns)
        self._terms = [[], *terms]
        self._values = _finite(np.vstack([np.ones(len(self._rows.y)), values]))
        constants = np.array([sum(map(is_number, term)) for term in self._terms])
        symbols = np.array([len(term) + bool(term) for term in self._terms]) - 2 * constants
        self._lengths = PER_SYMBOL * symbols + description.per_constant * constants

    def _small_terms(self) -> Iterator[list[Nodes]]:
        algebra, variables = self._algebra, list(self._algebra.variables.values())
        products = [[algebra.multiply, *two] for two in combinations(variables, 2)]
        squares = [[algebra.multiply, node, node] for node in variables]
        unary = [node for node in algebra.functions if node.arity == 1]
        binary = [
            node
            for node in algebra.functions
            if node.arity == 2 and algebra.meanings[node.name] not in ("+", "-", "*")
        ]
        stretched = [
            algebra.times(factor / spread, [node])
            for column, node in algebra.variables.items()
            if (spread := self._rows.columns[column].std())
            for factor in (-0.5, 0.5, 1, 2, 3)
        ]
        yield [[node] for node in variables]
        yield [  # such as a timestamp, which to first order cannot be told from a constant
            algebra.plus(-column.mean(), [node])
            for place, node in algebra.variables.items()
            if abs((column := self._rows.columns[place]).mean()) > _FAR_FROM_ZERO * column.std() > 0
        ]
        yield squares
        yield products
        yield [[f, node] for f in unary for node in variables]
        yield [[f, *inner] for f in unary for inner in squares + products + stretched]
        yield [[f, *two] for f in binary for two in permutations(variables, 2)]

    def constants(self, tree: Nodes, *, new_only: bool) -> list[list[int]]:
        """Return the places of a tree's constants. New ones with one value form one group."""
        types = required_types(tree, self._algebra.type_)
        old = Counter(self._description.old_constants)
        groups: dict[object, list[int]] = {}
        for place, (node, type_) in enumerate(zip(tree, types, strict=True)):
            if is_number(node) and not issubclass(type_, int):
                old[node.value] -= 1
                if old[node.value] < 0 and node.value != 1:
                    groups.setdefault(node.value, []).append(place)
                elif not new_only:
                    groups[place,] = [place]
        return list(groups.values())

    def of(self, tree: Nodes) -> list[Nodes]:
        """Return the most promising edits of a tree, with their constants yet to be fitted."""
        data, rows, algebra = self._data, self._rows, self._algebra
        types = required_types(tree, algebra.type_)
        places = [place for place, type_ in enumerate(types) if type_ is algebra.type_]
        subtrees = [tree[span(tree, place)] for place in places]
        values = dict(zip(places, data.predictions(subtrees, rows.columns), strict=True))
        misses = data.misses(rows, values[0])
        if not np.isfinite(misses).all():
            return []
        effects, groups = self._effects(tree, values), self.constants(tree, new_only=True)
        free = [sum(effects.get(place, 0 * misses) for place in group) for group in groups]
        basis = _orthonormal(np.array(free).reshape(-1, len(misses)))
        at = _Linearised(tree, values, effects, misses - basis @ misses @ basis, basis)
        uses = (
            [p for p in places if tree[p].name == node.name] for node in algebra.variables.values()
        )
        return [
            *self._additions(at, [each for each in uses if len(each) > 1], 1),
            *self._additions(at, [[place] for place in places], _ADDITIONS),
            *self._replacements(at),
            *self._removals(at),
        ]

    def _effects(self, tree: Nodes, values: ByPlace) -> ByPlace:
        """Differentiate by each node, as if a constant were added to it."""
        shifted: Nodes = []
        shifts = []
        for place, node in enumerate(tree):
            if place in values:
                shifts.append(len(shifted) + 1)
            shifted += self._algebra.plus(0, [node]) if place in values else [node]
        steps = _STEP * np.median(np.abs(list(values.values())), axis=1)
        steps[steps == 0] = _STEP
        predict = self._data.predictor.with_constants(shifted, shifts, self._rows.columns)
        misses = self._data.misses(self._rows, predict(np.vstack([0 * steps, np.diag(steps)])))
        return dict(zip(values, _finite((misses[0] - misses[1:]) / steps[:, None]), strict=True))

    def _additions(self, at: _Linearised, groups: list[list[int]], count: int) -> Iterator[Nodes]:
        """Yield the tree with a term added to the equal nodes of a group, or multiplied in."""
        slopes = []
        for group in groups:
            effect = sum(at.effects[place] for place in group)
            slopes += [effect, _finite(effect * at.values[group[0]])]
        if groups:
            for site, c, term in self._likeliest(np.array(slopes), at.misses, at.basis, count):
                yield self._edited(at.tree, groups[site // 2], site % 2 == 1, c, term)

    def _replacements(self, at: _Linearised) -> Iterator[Nodes]:
        slopes, places = np.array(list(at.effects.values())), list(at.values)
        without = at.misses + _finite(slopes * list(at.values.values()))
        for site, c, term in self._likeliest(slopes, without, [], _REPLACEMENTS):
            yield spliced(at.tree, places[site], self._algebra.times(c, term))

    def _likeliest(
        self, slopes: np.ndarray, misses: np.ndarray, basis: Iterable[np.ndarray], count: int
    ) -> Iterator[tuple[int, float, Nodes]]:
        """Yield the site, ``c`` and ``u`` for which ``c * slopes[site] * u`` fits best."""
        terms = self._values[: _MOST_EDITS // len(slopes)]
        overlap, whole = slopes * misses @ terms.T, slopes**2 @ (terms**2).T
        unexplained = whole - sum((slopes * each @ terms.T) ** 2 for each in basis)
        weights = _finite(np.where(unexplained > 1e-11 * whole, overlap / unexplained, 0))
        before = np.sum(misses**2, axis=-1, keepdims=True)
        scores = self._nats(np.maximum(before - weights * overlap, 1e-9 * before))
        scores += self._lengths[: len(terms)]
        scores = np.where(weights == 0, np.inf, scores.round(2)).ravel()
        # Edits with one effect have one score, and the first of them is nearest to the root.
        for _ in range(count):
            site, term = divmod(best := int(scores.argmin()), len(terms))
            if np.isfinite(scores[best]):
                yield site, weights[site, term], self._terms[term]
            scores[scores == scores[best]] = np.inf

    def _edited(self, tree: Nodes, places: list[int], scales: bool, c: float, term: Nodes) -> Nodes:
        algebra, old = self._algebra, tree[span(tree, places[0])]
        if term and scales:
            new = [algebra.multiply, *old, *algebra.plus(1, algebra.times(c, term))]
        elif term:
            new = [algebra.add, *old, *algebra.times(c, term)]
        elif is_number(old[0]):
            new = [algebra.number(old[0].value * (1 + c) if scales else old[0].value + c)]
        else:
            new = algebra.times(1 + c, old) if scales else algebra.plus(c, old)
        for place in reversed(places):
            tree = spliced(tree, place, new)
        return tree

    def _removals(self, at: _Linearised) -> Iterator[Nodes]:
        """Yield the tree with a branch replaced by one of its own branches, or by its mean."""
        tree, values, effects, misses, basis = at
        cuts, changes = [], []
        for place in (place for place in values if tree[place].arity):
            for child in (child for child in children(tree, place) if child in values):
                cuts.append((place, tree[span(tree, child)]))
                changes.append(effects[place] * (values[child] - values[place]))
            if np.isfinite(mean := values[place].mean()):
                cuts.append((place, [self._algebra.number(mean)]))
                changes.append(effects[place] * (mean - values[place]))
        left = misses - np.reshape(changes, (-1, len(misses)))
        scores = self._nats(((left - left @ basis.T @ basis) ** 2).sum(axis=1))
        mildest = np.argsort(scores, kind="stable")[:_MEASURED_REMOVALS]
        likely = [(scores[index], spliced(tree, *cuts[index])) for index in mildest]
        likely.sort(key=lambda pair: pair[0] + self._description.length(pair[1])[0])
        return (cut for _, cut in likely[:_REMOVALS])

    def _nats(self, errors: np.ndarray) -> np.ndarray:
        """Return the length of the description of misses with these sums of squares."""
        least = len(self._rows.y) * self._data.rounding**2
        return self._data.rows.count / 2 * np.log(errors + least)


def _finite(values: np.ndarray) -> np.ndarray:
    return np.where(np.abs(values) < 1e100, values, 0)


def _orthonormal(vectors: np.ndarray) -> np.ndarray:
    """Return rows of length 1, at right angles, that span what these do."""
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    _, singular, basis = np.linalg.svd(_finite(vectors / norms), False)
    return basis[singular > 1e-6]
