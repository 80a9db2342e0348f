"""Edits with constants: random ones, and templates that are fitted with nothing but the cost."""

from __future__ import annotations

import math
import random
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from deap_transfer.racing.editing import Editor, Nodes, span, spliced, substituted
from deap_transfer.trees.grammar import Node, ephemeral_with
from deap_transfer.trees.walk import depths

# Where the loss is sampled around a point, in steps, for one constant and for two.
_STENCILS = {1: [[1], [-1]], 2: [[1, 0], [-1, 0], [0, 1], [0, -1], [1, 1]]}
_STRENGTHS = -1.3, 0.3  # powers of ten, between which lies a random term's size over its host's
_LARGEST = 1e100  # a size past this would make constants that overflow
_FARTHEST = 1_000  # in steps: a parabola through nearly level points is not to be trusted further


class Template(NamedTuple):
    """A tree, and the one or two constants in it that are to be fitted."""

    tree: Nodes
    constants: Nodes

    def filled(self, values: Sequence[float]) -> Nodes:
        """Return the tree with other values for its constants."""
        pairs = zip(self.constants, values, strict=True)
        new = {id(node): [ephemeral_with(type(node), float(f"{v:.6g}"))] for node, v in pairs}
        return substituted(self.tree, new)


class Constants:
    """Changes a tree's constants, and adds new ones. A template starts out computing as before.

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
        return ephemeral_with(self._real[0].node, float(f"{value:.4g}"))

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
        tree, found = self._with_one_node_a_value(tree)
        count = min(len(found), random.randint(1, 2))
        return Template(tree, random.sample(found, count)) if found else None

    def nudged(self, tree: Nodes) -> Nodes:
        """Multiply some of a tree's constants by random factors near 1."""
        tree, found = self._with_one_node_a_value(tree)
        if not found:
            return tree
        chosen, reach = random.sample(found, random.randint(1, len(found))), 10 ** -random.random()
        values = [node.value * random.lognormvariate(0, reach) for node in chosen]
        return Template(tree, chosen).filled(values)

    def _with_one_node_a_value(self, tree: Nodes) -> tuple[Nodes, Nodes]:
        """Return a tree whose equal constants are one node and so change together, and those."""
        classes, found = [each.node for each in self._real], dict[Any, Node]()
        tree = [
            found.setdefault((type(node), node.value), node)
            if type(node) in classes and type(node.value) is float
            else node
            for node in tree
        ]
        return tree, list(found.values())

    def with_terms(self, trees: list[Nodes], situations: Any) -> Iterator[Nodes]:
        """Turn a subtree ``t`` of each tree into ``t + c * u``, ``t * (1 + c * u)`` or ``c * t``.

        The random ``c`` makes the change a fraction of ``t``. That is judged by how much ``t`` and
        ``u`` vary in the `Situations`, and without those both are taken to vary by 1.
        """
        places = [self._numeric_point(tree, 0.4) for tree in trees]
        hosts = [tree[span(tree, place or 0)] for tree, place in zip(trees, places, strict=True)]
        terms = [
            host if at is None else self._term(host[0].ret)
            for host, at in zip(hosts, places, strict=True)
        ]
        sizes = [_Sizes()] * len(trees)
        if situations and trees:
            sizes = _sizes_in(situations, hosts, terms)
        for tree, place, host, term, size in zip(trees, places, hosts, terms, sizes, strict=True):
            yield tree if place is None else spliced(tree, place, self._joined(host, term, size))

    def _term(self, type_: type) -> Nodes:
        variables = [each.node for each in self._editor.variables if each.ret is type_]
        is_bare = variables and random.random() < 0.4
        return [random.choice(variables)] if is_bare else self._editor.small_tree(type_)

    def _joined(self, host: Nodes, term: Nodes, sizes: _Sizes) -> Nodes:
        add, multiply, constant = self._add, self._multiply, self._constant
        strength, draw = random.choice((-1, 1)) * 10 ** random.uniform(*_STRENGTHS), random.random()
        if not 0 < sizes.term < math.inf:
            return [add, *host, constant(strength * sizes.host)]
        if draw < 0.6:
            weight = strength * sizes.host / sizes.term
            term = [multiply, constant(weight), *term]
            if sizes.keeps_level and draw < 0.3:
                term = [add, constant(-weight * sizes.mean), *term]
            return [add, *host, *term]
        if draw < 0.85:
            weight = strength / 2 / sizes.deviation
            factor = [add, constant(1 - weight * sizes.mean), multiply, constant(weight), *term]
            return [multiply, *host, *factor]
        return [multiply, constant(math.exp(strength / 2)), *host]


class _Sizes(NamedTuple):
    """How much a host and a term vary among rivals, and the term's mean and deviation."""

    host: float = 1.0
    term: float = 1.0
    mean: float = 0.0
    deviation: float = 1.0
    keeps_level: bool = False  # whether the level of the rule's values matters


def _sizes_in(situations: Any, hosts: list[Nodes], terms: list[Nodes]) -> list[_Sizes]:
    with np.errstate(all="ignore"):
        values = situations.values(hosts + terms)
        of_hosts, of_terms = np.split(situations.spreads(values), 2)
        levels, means = np.split(values.mean(axis=1), 2)
        deviations = np.abs(values[len(hosts) :] - means[:, None]).mean(axis=1)
        of_hosts = np.where(of_hosts > 0, of_hosts, np.abs(levels))
        of_hosts = np.where((of_hosts > 0) & (of_hosts < _LARGEST), of_hosts, 1.0)
        of_terms = np.where((of_terms > 1 / _LARGEST) & (deviations < _LARGEST), of_terms, 0.0)
    columns = (each.tolist() for each in (of_hosts, of_terms, means, deviations))
    return list(map(_Sizes, *columns, repeat(not situations.ranks)))


def _is_real(values: list[object]) -> bool:
    """Tell whether an ephemeral's values come from a continuous range: floats, mostly distinct."""
    return all(type(value) is float for value in values) and len(set(values)) > 0.7 * len(values)


class Fit:
    """Looks for a template's best constants, by parabolas through a few points.

    It asks for the points of a stencil and then for the parabola's vertex, and again while that
    pays. A squared error is exactly a parabola in a scale and an offset, so one round finds its
    least. `change` makes an individual of a tree, and `cost` is the template's, if it is known.
    """

    def __init__(
        self, template: Template, change: Callable[[Nodes], Any], cost: float | None
    ) -> None:
        self._template, self._change = template, change
        self._centre = np.array([node.value for node in template.constants])
        self._step = np.maximum(0.3 * np.abs(self._centre), 0.2)
        self._start_round(cost)

    def _start_round(self, cost: float | None) -> None:
        stencil = np.array([[0] * len(self._centre), *_STENCILS[len(self._centre)]])
        self._points = self._centre + stencil * self._step
        self._costs = [] if cost is None else [cost]
        self._has_vertices = False

    def ask(self) -> list[Any]:
        """Return the individuals to score next: none once the fit has ended."""
        made = [
            self._change(self._template.filled(row)) for row in self._points[len(self._costs) :]
        ]
        return made if all(made) else []

    def tell(self, costs: list[float]) -> None:
        """Take the costs of what was asked for."""
        if not costs:
            return
        self._costs += costs
        known = np.array(self._costs)
        if not self._has_vertices:
            # The square of a root mean square or of a mean absolute error is nearer to a parabola.
            with np.errstate(all="ignore"):
                shapes = [known, known**2] if known.min() >= 0 else [known]
                moves = [move for move in map(_to_vertex, shapes) if move is not None]
            self._points = np.vstack(
                [self._points, *(self._centre + m * self._step for m in moves)]
            )
            self._has_vertices = True
        elif known.min() < known[0] - 0.02 * abs(known[0]):
            best = self._points[known.argmin()]
            self._step = np.maximum(np.abs(best - self._centre) / 2, self._step / 4)
            self._centre = best
            self._start_round(known.min())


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
