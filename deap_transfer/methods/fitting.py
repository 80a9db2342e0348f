"""Giving a tree constants to adjust, and fitting them with nothing but its fitness."""

from __future__ import annotations

import random
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from deap_transfer.methods.editing import Editor, Nodes, span, spliced, substituted
from deap_transfer.trees.grammar import Node, ephemeral_with
from deap_transfer.trees.walk import depths

# Where the loss is sampled around a point, in steps, for one constant and for two.
_STENCILS = {1: [[1], [-1]], 2: [[1, 0], [-1, 0], [0, 1], [0, -1], [1, 1]]}
_MOST_ROUNDS = 3
_FARTHEST = 30  # in steps: a parabola through nearly level points is not to be trusted further


class Template(NamedTuple):
    """A tree, and the one or two constants in it that are to be fitted."""

    tree: Nodes
    constants: Nodes

    def filled(self, values: Sequence[float]) -> Nodes:
        """Return the tree with other values for its constants."""
        pairs = zip(self.constants, values, strict=True)
        new = {id(node): [ephemeral_with(type(node), float(f"{v:.6g}"))] for node, v in pairs}
        return substituted(self.tree, new)


class Templates:
    """Makes templates of a tree that start out computing what it does.

    It needs an ephemeral that draws from a continuous range; whole numbers and fixed choices are
    left as the user defined them. New constants also need addition and multiplication, which are
    known by what they return. A template that cannot be made is None.
    """

    def __init__(self, editor: Editor) -> None:
        self._editor, grammar = editor, editor.grammar
        self._real = [each for each in grammar.ephemerals if _is_real(grammar.samples(each))]
        self._add = self._function_that(lambda a, b: a + b)
        self._multiply = self._function_that(lambda a, b: a * b)
        self.has_constants = bool(self._real)
        self.has_arithmetic = bool(self._add and self._multiply)

    def _function_that(self, wanted: Callable[[float, float], float]) -> Node | None:
        context = self._editor.target.pset.context
        for option in self._editor.grammar.options:
            if self._real and option.args == (self._real[0].ret,) * 2 == (option.ret,) * 2:
                function = context.get(option.node.name)
                with suppress(Exception), warnings.catch_warnings(action="ignore"):
                    if all(function(a, b) == wanted(a, b) for a, b in ((2.0, 3.0), (-1.5, 0.25))):
                        return option.node
        return None

    def _constant(self, value: float) -> Node:
        return ephemeral_with(self._real[0].node, value)

    def _numeric_point(self, tree: Nodes, decay: float) -> int | None:
        """Draw a node where a sum may stand, most likely near the root."""
        if not self.has_arithmetic:
            return None
        type_, levels = self._real[0].ret, depths(tree)
        points = [index for index, node in enumerate(tree) if node.ret is type_]
        weights = [decay ** min(levels[index], 50) for index in points]
        return random.choices(points, weights)[0] if points else None

    def _line(self, subtree: Nodes) -> Template:
        slope, offset = self._constant(1.0), self._constant(0.0)
        return Template([self._add, offset, self._multiply, slope, *subtree], [slope, offset])

    def scaled(self, tree: Nodes, decay: float = 0.4) -> Template | None:
        """Turn a subtree ``t`` into ``a * t + b``."""
        if (index := self._numeric_point(tree, decay)) is None:
            return None
        line = self._line(tree[span(tree, index)])
        return line._replace(tree=spliced(tree, index, line.tree))

    def with_variable_scaled(self, tree: Nodes) -> Template | None:
        """Turn a variable ``x`` into ``a * x + b`` wherever it stands."""
        used = self._editor.variables_in(tree) if self.has_arithmetic else []
        if not (variables := [node for node in used if node.ret is self._real[0].ret]):
            return None
        line = self._line([variable := random.choice(variables)])
        return line._replace(tree=substituted(tree, {id(variable): line.tree}))

    def with_term(self, tree: Nodes) -> Template | None:
        """Turn a subtree ``t`` into ``t + c * u`` or ``t * (1 + c * u)``, with ``u`` random."""
        if (index := self._numeric_point(tree, 0.3)) is None:
            return None
        subtree, weight = tree[span(tree, index)], self._constant(0.0)
        term = [self._multiply, weight, *self._editor.small_tree(weight.ret)]
        if random.random() < 0.6:
            return Template(spliced(tree, index, [self._add, *subtree, *term]), [weight])
        factor = [self._add, self._constant(1.0), *term]
        return Template(spliced(tree, index, [self._multiply, *subtree, *factor]), [weight])

    def as_it_is(self, tree: Nodes) -> Template | None:
        """Choose one or two of the constants that a tree has."""
        classes = [each.node for each in self._real]
        found = [node for node in tree if type(node) in classes and type(node.value) is float]
        found = list({id(node): node for node in found}.values())
        count = min(len(found), random.randint(1, 2))
        return Template(tree, random.sample(found, count)) if found else None


def _is_real(values: list[object]) -> bool:
    """Tell whether an ephemeral's values come from a continuous range: floats, mostly distinct."""
    return all(type(value) is float for value in values) and len(set(values)) > 0.7 * len(values)


def minimise(losses: Callable[[np.ndarray], list[float]], start: np.ndarray, loss: float) -> None:
    """Look for a lower loss near `start`, which has `loss`, by parabolas through a few points.

    `losses` scores rows of one or two values, and keeps what it wants of them. A squared error is
    exactly a parabola in a scale and an offset, so the first round finds its least.
    """
    centre, stencil = start, np.array(_STENCILS[len(start)])
    step = np.maximum(0.3 * np.abs(centre), 0.2)
    for _ in range(_MOST_ROUNDS):
        points = centre + stencil * step
        values = losses(points)
        around = np.array([loss, *values])
        # The square of a root mean square or of a mean absolute error is nearer to a parabola.
        with np.errstate(all="ignore"):
            shapes = [around, around**2] if around.min() >= 0 else [around]
            moves = [move for move in map(_to_vertex, shapes) if move is not None]
        if moves:
            vertices = centre + np.array(moves) * step
            points, values = np.vstack([points, vertices]), values + losses(vertices)
        best = int(np.argmin(values))
        if not loss - values[best] > 0.02 * abs(loss):
            return
        step = np.maximum(np.abs(points[best] - centre) / 2, step / 4)
        centre, loss = points[best], values[best]


def _to_vertex(values: np.ndarray) -> np.ndarray | None:
    """Return the way downhill, in steps, on the parabola through a centre and its stencil."""
    size = (len(values) - 1) // 2
    plus, minus = values[1 : 2 * size : 2], values[2 : 2 * size + 1 : 2]
    gradient, hessian = (plus - minus) / 2, np.diag(plus + minus - 2 * values[0])
    if size == 2:
        hessian[0, 1] = hessian[1, 0] = values[5] - plus.sum() + values[0]
    if not np.isfinite(hessian).all() or not gradient.any():
        return None
    if np.linalg.eigvalsh(hessian)[0] > 1e-9 * np.abs(hessian).max():
        move = -np.linalg.solve(hessian, gradient)
    else:
        move = -4 * gradient / np.abs(gradient).max()
    return move / max(1, np.abs(move).max() / _FARTHEST) if np.isfinite(move).all() else None
