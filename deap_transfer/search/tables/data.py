"""Regression and two-class classification on a table, for `Problem.from_data`."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from deap import gp

from deap_transfer.errors import InputError, require_share
from deap_transfer.search.tables.algebra import Algebra, is_number
from deap_transfer.search.tables.columns import (
    find_columns,
    headings_of,
    read_numbers,
    read_target,
    read_weights,
)
from deap_transfer.search.tables.primitive_sets import predictor_for, require_compilable
from deap_transfer.trees.grammar import Trees

METRICS = ("mse", "mae", "error_rate")
_BEHAVIOUR_ROWS = 512
_ROUNDING = 1e-11  # of the size of y: a smaller miss counts as none


class Rows(NamedTuple):
    columns: np.ndarray  # [argument, row]
    y: np.ndarray
    weights: np.ndarray  # with a mean of 1

    @property
    def count(self) -> float:  # type: ignore[override]
        """The number of rows of equal weight that would tell as much (Kish, 1965)."""
        return len(self.y) / float(np.mean(self.weights**2))

    def take(self, rows: np.ndarray) -> Rows:
        weights = self.weights[rows] / self.weights[rows].mean()
        return Rows(np.ascontiguousarray(self.columns[:, rows]), self.y[rows], weights)

    def spread(self, most: int) -> Rows:
        """Return at most so many rows, from all over the table."""
        return self.take(np.linspace(0, len(self.y) - 1, min(len(self.y), most), dtype=int))


class Dataset:
    """Training rows, and how a tree's predictions on any rows are scored."""

    def __init__(
        self,
        pset: gp.PrimitiveSetTyped,
        X: Any,
        y: Any,
        metric: str | None,
        scale: bool,
        weights: Any,
    ) -> None:
        if metric not in (None, *METRICS):
            raise InputError(f"unknown metric {metric!r}; choose from {', '.join(METRICS)}")
        require_compilable(pset)
        self._arguments, self._returns_bool = list(pset.arguments), issubclass(pset.ret, bool)
        self._headings = [headings_of(X)[place] for place in find_columns(X, self._arguments) or []]
        self.scales = scale
        self._labels = list(np.unique(read_target(y)))
        self._is_numeric = read_target(y).dtype.kind == "f"
        self.metric = metric or ("error_rate" if len(self._labels) == 2 else "mse")
        is_categorical = "category" in str(getattr(y, "dtypes", getattr(y, "dtype", "")))
        has_classes = self.metric == "error_rate" or is_categorical or not self._is_numeric
        if has_classes and len(self._labels) != 2:
            raise InputError(f"classification needs 2 classes, but y has {len(self._labels)}")
        self.rows = self.read(X, y)
        if weights is not None:
            weights = read_weights(weights, len(self.rows.y))
            self.rows = self.rows._replace(weights=weights).take(np.flatnonzero(weights))
        self._middle = (self.rows.y.min() + self.rows.y.max()) / 2
        self._spread = self.rows.y.std() or 1.0
        self.rounding = _ROUNDING * (np.abs(self.rows.y).mean() or 1.0)
        self.predictor, self.algebra = predictor_for(pset), Algebra(pset)
        if scale and not (self.algebra.add and self.algebra.multiply):
            raise InputError(
                "scale=True writes a line into the tree, so the set must add and multiply"
            )

    def read(self, X: Any, y: Any) -> Rows:
        """Check a table and its targets, and return them as floats."""
        given, targets = self._columns(X), read_target(y)
        columns = np.empty((len(given), len(given[0])))
        for place, name in enumerate(self._headings or range(len(given))):
            columns[place] = read_numbers(given[place], f"column {name!r} of X")
        if len(targets) != columns.shape[1]:
            raise InputError(f"X has {columns.shape[1]} rows, but y has {len(targets)}")
        if hasattr(X, "iloc") and hasattr(y, "iloc") and not X.index.equals(y.index):
            raise InputError(
                "the indexes of X and y differ; match the rows with y.loc[X.index], "
                "or pass y.to_numpy() to take them in order"
            )
        if self.metric == "error_rate" or not self._is_numeric:
            if others := set(targets.tolist()).difference(self._labels):
                raise InputError(f"the class {min(others)!r} is not among the training rows")
            if not self._is_numeric or self._returns_bool:
                targets = (targets == self._labels[1]).astype(float)
        return Rows(columns, targets, np.ones(len(targets)))

    def _columns(self, X: Any) -> list[np.ndarray]:
        """Return a column for each argument, and leave the others of a DataFrame untouched."""
        if headings_of(X):
            places = find_columns(X, self._headings, by_order=False) if self._headings else None
            columns = [
                X.iloc[:, place] if hasattr(X, "iloc") else X[X.columns[place]]
                for place in places or find_columns(X, self._arguments) or []
            ]
            if len(columns) and len(columns[0]):
                return list(map(np.asarray, columns))
        table = np.asarray(X)
        table = table[:, None] if table.ndim == 1 else table
        if table.ndim != 2 or table.shape[1] != len(self._arguments) or not table.size:
            raise InputError(
                f"X must have rows, and a column for each of the set's {len(self._arguments)} "
                f"argument(s); its shape is {table.shape}"
            )
        return list(table.T)

    def read_pair(self, name: str, pair: Any) -> Rows:
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise InputError(f"{name} must be a pair (X, y)")
        return self.read(*pair)

    def split(self, share: float, rng: np.random.Generator) -> tuple[Dataset, Rows]:
        """Return this data without a random `share` of its rows, and those rows."""
        order = rng.permutation(len(self.rows.y))
        if self.metric == "error_rate":  # each class gives its share
            order = order[np.argsort(self.rows.y[order], kind="stable")]
        held = np.diff(np.round(share * np.arange(len(order) + 1))) > 0
        rest = copy.copy(self)
        rest.rows = self.rows.take(np.sort(order[~held]))
        return rest, self.rows.take(np.sort(order[held]))

    def costs(self, trees: Trees, rng: np.random.Generator, count: int) -> np.ndarray:
        return self._mean_costs(self.rows, trees, self.scales)[:, None].repeat(count, axis=1)

    def test_costs(self, rows: Rows, trees: Trees) -> np.ndarray:
        """Return the mean errors of the trees as they stand, with no scaling fitted."""
        return self._mean_costs(rows, trees, False)

    def case_costs(self, rows: Rows, trees: Trees) -> np.ndarray:
        """Return ``errors[tree, row]`` of the trees as they stand."""
        return np.array(self._run(trees, rows, False, lambda value: self.errors(value, rows)))

    def behaviour(self, trees: Trees) -> np.ndarray:
        """Return the predictions on some rows, rounded so that the order of a sum cannot matter."""
        rows = self.rows.spread(_BEHAVIOUR_ROWS)
        values = np.array(self._run(trees, rows, self.scales, lambda value: value + 0.0))  # no -0
        if self.metric == "error_rate":
            return np.where(np.isnan(values), -1, values > self._middle).astype(np.int8)
        with np.errstate(over="ignore"):
            return np.fmin(values, np.inf).astype(np.float32)

    def finish(self, tree: gp.PrimitiveTree) -> gp.PrimitiveTree:
        """Return ``add(mul(slope, tree), intercept)``, with the line that fits best."""
        add, multiply = self.algebra.add, self.algebra.multiply
        if (
            [node.name for node in tree[:2]] == [add.name, multiply.name]
            and tree.searchSubtree(1).stop == len(tree) - 1
            and is_number(tree[2])
            and is_number(tree[-1])
        ):  # it was scaled before
            tree = gp.PrimitiveTree(tree[3:-1])
        (line,) = self._run([tree], self.rows, False, lambda value: _fit(value, self.rows))
        if not np.isfinite(line).all():
            return tree
        slope, intercept = (gp.Terminal(float(each), False, add.ret) for each in line)
        return gp.PrimitiveTree([add, multiply, slope, *tree, intercept])

    def predictions(self, trees: Trees, columns: np.ndarray) -> np.ndarray:
        """Return ``values[tree, row]``."""
        values = list(self.predictor.predictions(trees, columns))
        return np.reshape(values, (len(trees), columns.shape[1]))

    def errors(self, predictions: np.ndarray, rows: Rows) -> np.ndarray:
        """Return the weighted error on each row."""
        if self.metric == "error_rate":
            wrong = (predictions > self._middle) != (rows.y > self._middle)
            return np.where(np.isnan(predictions), np.inf, wrong) * rows.weights
        return (np.abs if self.metric == "mae" else np.square)(predictions - rows.y) * rows.weights

    def misses(self, rows: Rows, predictions: np.ndarray) -> np.ndarray:
        """Return residuals whose squares stand for the errors, so that least squares can fit them.

        For two classes the squares are the squared hinge loss: a value beyond its label is no miss.
        """
        misses = rows.y - predictions
        if self.metric == "error_rate":
            misses = np.where(misses * (rows.y - self._middle) < 0, 0, misses)
        elif self.metric == "mae":
            misses = misses / np.sqrt(1 + np.abs(misses) / (0.01 * self._spread))
        return misses * np.sqrt(rows.weights)

    def _run(self, trees: Trees, rows: Rows, scale: bool, use: Callable[[Any], Any]) -> list[Any]:
        def adjusted(value: Any) -> Any:
            if scale:
                slope, intercept = _fit(value, rows)
                value = slope * value + intercept
            return use(value)

        with np.errstate(all="ignore"):
            return list(map(adjusted, self.predictor.predictions(trees, rows.columns)))

    def _mean_costs(self, rows: Rows, trees: Trees, scale: bool) -> np.ndarray:
        if scale or self.metric == "error_rate" or np.ptp(rows.weights):
            totals: Any = self._run(trees, rows, scale, lambda v: self.errors(v, rows).sum())
        else:
            squared = self.metric == "mse"
            totals = self.predictor.total_errors(trees, rows.columns, rows.y, squared=squared)
        return np.fmin(totals, np.inf) / len(rows.y)


def _fit(x: Any, rows: Rows) -> tuple[float, float]:
    """Return the slope and the intercept of the least-squares line (Keijzer's linear scaling)."""
    mean = np.add.reduce(x * rows.weights) / len(x)
    weighted = (centred := x - mean) * rows.weights
    spread = np.add.reduce(weighted * centred)
    is_constant = spread <= 1e-20 * len(x) * mean * mean  # what is left is rounding
    slope = 0.0 if is_constant else np.add.reduce(weighted * rows.y) / spread
    return slope, np.add.reduce(rows.y * rows.weights) / len(x) - slope * mean


def require_validation_share(share: float, rows: int) -> bool:
    """Check a share, and tell whether it leaves two rows or more on each side."""
    require_share("validation", share)
    if share == 1:
        raise InputError("validation=1 leaves no rows to train on")
    return 2 <= round(share * rows) <= rows - 2
