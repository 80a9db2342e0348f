"""`SymbolicRegressor`: `retrain` on a table, by scikit-learn's conventions."""

from __future__ import annotations

import keyword
import math
import re
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from deap import gp
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from deap_transfer.estimators.export import to_latex, to_sympy
from deap_transfer.kernel.functions import arithmetic_set
from deap_transfer.methods.sources import Source, SourceLike, as_source
from deap_transfer.search.problem import Problem
from deap_transfer.search.retraining import retrain
from deap_transfer.search.tables.columns import find_columns, read_weights
from deap_transfer.search.tables.primitive_sets import predictor_for
from deap_transfer.trees.constants import is_constant

_REPLACED = (
    "the formula is new: the source has no best tree in these columns and primitives; "
    "if it has other primitives, pass them as pset="
)
_MOST_REPEATS = 10  # on average; larger weights count only by their ratios


def exp(a: float) -> float:
    return math.exp(min(a, 100.0))


def log(a: float) -> float:
    return math.log(abs(a)) if a else 0.0


def sqrt(a: float) -> float:
    return math.sqrt(abs(a))


class SymbolicRegressor(RegressorMixin, BaseEstimator):
    """Finds a formula for a table, or changes an earlier one as far as the rows call for.

    Parameters
    ----------
    source
        A fitted `SymbolicRegressor`, its `archive_`, or any other source of `retrain`. Variables go
        by name. Those of a fit or an archive go in order if the two have no name in common.
    pset
        A DEAP primitive set with an argument for each column. The default has ``add``, ``sub``,
        ``mul``, ``min``, ``max``, ``sin``, ``cos`` and protected ``div``, ``exp``, ``log`` and
        ``sqrt``.
    budget
        How many trees the search scores: at least 100.
    max_height, max_size
        Limits on the formula's tree.
    random_state
        The seed, as elsewhere in scikit-learn.

    Attributes
    ----------
    tree_, pset_
        The formula as a DEAP tree, and its primitive set.
    archive_
        The run, as the `source` of a later fit.
    changes_
        Sentences that say how the formula differs from the source's.
    """

    def __init__(
        self,
        source: SourceLike | None = None,
        *,
        pset: gp.PrimitiveSetTyped | None = None,
        budget: int = 300,
        max_height: int | None = None,
        max_size: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.source = source
        self.pset = pset
        self.budget = budget
        self.max_height = max_height
        self.max_size = max_size
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the formula with the least squared error for its size."""
        table, y = validate_data(self, X, y, dtype=float, y_numeric=True)
        headings = getattr(self, "feature_names_in_", [f"x{n}" for n in range(table.shape[1])])
        self.pset_ = self.pset or _default_set(headings)
        by_name = find_columns(X, self.pset.arguments) if self.pset else None
        self._columns = by_name or list(range(table.shape[1]))
        self._names = dict(
            zip(self.pset_.arguments, np.take(headings, self._columns).tolist(), strict=False)
        )
        rows, weights = _sorted(np.column_stack([table[:, self._columns], y]), sample_weight)
        source = as_source(_unwrapped(self.source))
        result = retrain(
            Problem.from_data(self.pset_, rows[:, :-1], rows[:, -1], metric="mse", weights=weights),
            source,
            budget=self.budget,
            seed=int(check_random_state(self.random_state).randint(2**31 - 1)),
            max_height=self.max_height,
            max_size=self.max_size,
            rename=_in_order(source, self.pset_.arguments),
        )
        self.tree_, self.archive_ = gp.PrimitiveTree(result.best), result.archive
        self.changes_ = list(result.changes)
        if result.old is None and source.champions:
            self.changes_ = [_REPLACED]
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return the formula's value on each row, or NaN where a primitive raises an error."""
        check_is_fitted(self)
        columns = validate_data(self, X, dtype=float, reset=False)[:, self._columns].T
        predictor = predictor_for(self.pset_)
        (values,) = predictor.predictions([self.tree_], columns)
        if np.isnan(values).all():  # one row's error spoils all that are run with it
            return np.ravel(
                [next(predictor.predictions([self.tree_], row[:, None])) for row in columns.T]
            )
        return values

    def sympy(self) -> Any:
        """Return the formula as a SymPy expression, in the names of the columns."""
        check_is_fitted(self)
        return to_sympy(self.tree_, self.pset_, self._names)

    def latex(self, digits: int = 4) -> str:
        """Return the formula as LaTeX."""
        check_is_fitted(self)
        return to_latex(self.tree_, self.pset_, self._names, digits)

    def __sklearn_clone__(self) -> Self:
        """Share the source, since the clone of a fitted estimator has forgotten its formula."""
        return type(self)(**self.get_params(deep=False))


def _unwrapped(source: SourceLike) -> SourceLike:
    if type(source) in (list, tuple):
        return list(map(_unwrapped, source))
    if isinstance(source, SymbolicRegressor):
        check_is_fitted(source, msg="The source is not fitted; in a grid, give its archive_.")
        return source.archive_
    return source


def _in_order(source: Source, arguments: list[str]) -> dict[str, str] | None:
    """Match the source's variables with as many arguments, if no name is in both."""
    symbols = dict.fromkeys(
        s for h in source.histories for each in h.vocabularies[0].symbols.values() for s in each
    )
    names = [s.name for s in symbols if s.kind == "terminal" and not is_constant(s.name)]
    is_unmatched = len(names) == len(arguments) and not set(names) & set(arguments)
    return dict(zip(names, arguments, strict=True)) if is_unmatched else None


def _sorted(rows: np.ndarray, weights: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """Sort the rows. Small whole weights repeat them, so 2 is the same as a row given twice."""
    order = np.lexsort(rows.T)
    if weights is None:
        return rows[order], None
    weights = read_weights(weights, len(rows))[order]
    if (weights % 1).any() or weights.mean() > _MOST_REPEATS:
        return rows[order], weights
    return rows[order].repeat(weights.astype(int), axis=0), None


def _default_set(headings: Sequence[str]) -> gp.PrimitiveSet:
    """Return the default primitives, with an argument named after each heading."""
    functions = (math.sin, math.cos, exp, log, sqrt)
    taken = {*arithmetic_set("model", []).mapping, *(each.__name__ for each in functions)}
    names = {}
    for heading in sorted(headings):  # so that a name does not depend on the columns' order
        name = "".join(c if f"_{c}".isidentifier() else "_" for c in heading.strip())
        name = name if name.isidentifier() and not re.fullmatch(r"ARG\d+", name) else f"x_{name}"
        while name in taken or keyword.iskeyword(name) or is_constant(name):
            name += "_"
        taken.add(name)
        names[heading] = name
    pset = arithmetic_set("model", [names[heading] for heading in headings])
    for function in functions:
        pset.addPrimitive(function, 1)
    return pset
