"""The cost by which `retrain` compares trees on a table: their error, and what they add to the old.

It follows the minimum description length principle (Rissanen, 1978). Lengths are in nats.
"""

from __future__ import annotations

import math
from collections import Counter
from typing import Any

import numpy as np

from deap_transfer.racing.editing import Nodes
from deap_transfer.search.tables.algebra import is_number
from deap_transfer.search.tables.data import Dataset
from deap_transfer.trees.grammar import Trees, spelling

PER_CHANGE = 1.0  # for any tree but the old one
PER_SYMBOL = 2.0
PER_CONSTANT = 2.0  # for its place; its digits take half the logarithm of the number of rows
PER_NODE = 0.01  # so that the smaller of two equal trees wins
PER_MISTAKE = 2.0  # for a row in the wrong class
_NUMBER, _NEW = "\0", "\1"  # the letters of a constant, and of a symbol that the old tree lacks
_PROBED_ROWS = 256
_WILDNESS = 2.0  # by this factor a change may be greater between the rows than on them


class Description:
    """Scores trees by their error, raised by the length of their description given the old tree.

    The cost is in the units of the error, and the old tree's is its plain error.

    Attributes
    ----------
    probes
        The columns of some real rows, and then of made-up ones.
    is_whole
        Whether the rows are a whole truth table, so that there is no other row to be wrong on.
    """

    def __init__(self, data: Dataset, old: Nodes | None, rng: np.random.Generator) -> None:
        self._data, self._old = data, spelling(old or ())
        names = dict.fromkeys(node.name for node in old or () if not is_number(node))
        self._letters = {name: chr(code) for code, name in enumerate(names, start=2)}
        self._linear = {node.name for node in (data.algebra.add, data.algebra.multiply) if node}
        self._old_text, self.old_constants = self._parts(old or [])
        self._per_copy = math.log(2 + len(self._old_text))
        self.per_constant = PER_CONSTANT + math.log(data.rows.count) / 2
        real = data.rows.spread(_PROBED_ROWS).columns
        self.probes, self._real = np.hstack([real, _between(real, rng)]), real.shape[1]
        cases = np.unique(real, axis=1).shape[1]
        self.is_whole = _flags(real).all() and cases == len(data.rows.y) == 2 ** len(real)
        self._before = data.predictions([old], self.probes)[0] if old else data.rows.y.mean()
        if old and not np.isfinite(self._before).all():  # the made-up rows are outside its domain
            self.probes = np.hstack([real, real])
            self._before = data.predictions([old], self.probes)[0]

    def _parts(self, tree: Nodes) -> tuple[str, Counter[float]]:
        """Return a tree's symbols as one letter each, and its constants.

        A coefficient or an offset counts as a constant alone, and not as symbols too.
        """
        letters, constants, follows_sign = [], [], False
        for node in tree:
            if not is_number(node):
                letters.append(self._letters.get(node.name, _NEW))
            else:
                constants.append(node.value)
                letters[len(letters) - follows_sign :] = [] if follows_sign else [_NUMBER]
            follows_sign = node.name in self._linear
        return "".join(letters), Counter(constants)

    def length(self, tree: Nodes) -> tuple[float, int]:
        """Return the length of a tree's description, and the number of its new constants.

        Its symbols are spelt out, or copied in runs from the old tree.
        """
        text, constants = self._parts(tree)
        if text == self._old_text and spelling(tree) == self._old:
            return 0.0, 0
        fitted = len((constants - self.old_constants).keys() - {1})
        length, start = PER_CHANGE + self.per_constant * fitted + PER_NODE * len(tree), 0
        while start < len(text):
            end = start + 1
            while end < len(text) and text[start : end + 1] in self._old_text:
                end += 1
            length += self._per_copy if end > start + 1 else PER_SYMBOL
            start = end
        return length, fitted

    def spare_rows(self, fitted: Any) -> Any:
        """Return the rows that test a tree with so many new constants. Two pay for the doubt."""
        return np.maximum(self._data.rows.count - fitted - 2, 0.1)

    def wildness(self, trees: Trees) -> np.ndarray:
        """Return how much further each tree strays from the old between the rows than on them.

        That exposes a pole which no row has met. It is the adjustment of Schuurmans (1997).
        """
        with np.errstate(all="ignore"):
            change = (self._data.predictions(trees, self.probes) - self._before) ** 2
            on, between = (part.mean(axis=1) for part in np.hsplit(change, [self._real]))
            ratio = between / (_WILDNESS * on + self._data.rounding**2)
        return np.maximum(1, np.fmin(ratio, np.inf))

    def costs(self, trees: Trees, rng: Any = None, count: int = 1) -> np.ndarray:
        """Return ``costs[tree, sample]``, as a `Problem` does."""
        data, rows = self._data, self._data.rows.count
        errors = data.test_costs(data.rows, trees)
        lengths, fitted = np.transpose(list(map(self.length, trees)))
        if data.metric == "error_rate":
            costs = errors if self.is_whole else errors + lengths / (PER_MISTAKE * rows)
        else:
            power, free = (2 if data.metric == "mse" else 1), self.spare_rows(fitted)
            with np.errstate(all="ignore"):
                wildness = np.where(lengths > 0, self.wildness(trees), 1)
                factor = wildness ** (power / 2) * np.exp(power * lengths / free)
                costs = np.maximum(errors, data.rounding**power) * factor
        return costs[:, None].repeat(count, axis=1)


def _flags(columns: np.ndarray) -> np.ndarray:
    return np.array([len(set(column)) <= 2 for column in columns.tolist()])


def _between(columns: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return made-up rows, each on the line through two real ones or a little beyond them."""
    first, second = (columns[:, rng.integers(columns.shape[1], size=_PROBED_ROWS)] for _ in "12")
    along = np.outer(~_flags(columns), rng.uniform(-0.3, 1.3, _PROBED_ROWS))
    rows = first + along * (second - first)
    low, high = columns.min(axis=1, keepdims=True), columns.max(axis=1, keepdims=True)
    margin = 2 * (high - low) / columns.shape[1]
    # A column that keeps its sign may be under a root or a logarithm.
    low = np.where(low >= 0, np.maximum(low - margin, low / 2), low - margin)
    return np.clip(rows, low, high + margin)
