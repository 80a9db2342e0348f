"""Saying in words and formulas how a tree differs from the old one."""

from __future__ import annotations

from collections import Counter
from functools import cache
from itertools import permutations
from typing import NamedTuple

from deap_transfer.racing.editing import Nodes, span, spliced
from deap_transfer.search.tables.algebra import Algebra, children, is_number

_LONGEST = 40  # characters; a longer part of the old formula is cut short


class _Part(NamedTuple):
    """A subtree, what its root means, and the places of its children."""

    nodes: Nodes
    sign: str | None
    children: list[int]


class _Account(NamedTuple):
    """How many nodes are gone or new, and the steps: a kind, an old place and a new one each."""

    nodes: int
    steps: tuple[tuple[str, int, int], ...] = ()


def changes(algebra: Algebra, old: Nodes, new: Nodes) -> list[str]:
    """Return the sentences of the shortest account that leads from `old` to `new`.

    They go from the inside out: a later one applies to the formula as the earlier ones left it.
    """
    olds, news = _parts(algebra, old), _parts(algebra, new)
    factors, written = _factors(olds), cache(lambda j: algebra.formula(news[j].nodes))

    @cache
    def named(i: int) -> str:
        text = algebra.formula(olds[i].nodes)
        end = text.find(" ", _LONGEST)  # so that no number or name is cut in two
        return "the formula" if not i else text if end < 0 else f"{text[:end]} ..."

    def told(kind: str, i: int, j: int) -> list[str]:
        if kind == "replaced" and is_number(old[i]) and is_number(new[j]):
            before, after = old[i].value, new[j].value
            digits = next((n for n in range(4, 17) if f"{before:.{n}g}" != f"{after:.{n}g}"), 17)
            return [f"the constant {before:.{digits}g} is now {after:.{digits}g}"]
        if kind == "replaced":
            return [f"{named(i)} is replaced by {written(j)}"]
        return [f"the term {named(i)} is gone"] if kind == "gone" else joined(i, kind == "+", j)

    def joined(i: int, is_sum: bool, j: int) -> list[str]:
        """Say that a new subtree is added to an old one, or multiplies it."""
        term, sign, below = news[j]
        if is_sum and sign == "+":
            return [sentence for child in below for sentence in joined(i, True, child)]
        if is_number(new[j]) and old[i] in algebra.variables.values():
            if is_sum:
                way = "higher" if new[j].value > 0 else "lower"
                return [f"{named(i)} is read {abs(new[j].value):.4g} {way}"]
            if new[j].value > 1:
                return [f"{named(i)} is read {written(j)} times higher"]
        if not is_sum:
            return [f"{named(i)} is multiplied by {written(j)}"]
        if (outer := factors[i]) is None:
            return [f"{written(j)} is added to {named(i)}"]
        for factor in outer:
            first = int(term[0] is algebra.multiply)
            if is_number(factor) and is_number(term[first]):
                term = spliced(term, first, [algebra.number(term[first].value * factor.value)])
            else:
                term = [algebra.multiply, *term, factor]
        return [f"{'an offset of' if is_number(term[0]) else 'a new term'} {algebra.formula(term)}"]

    sentences = [(text, step[1]) for step in _shortest(olds, news).steps for text in told(*step)]
    counts = Counter(text for text, _ in sentences)
    uses = Counter(algebra.formula([node]) for node in old if not node.arity)
    parents = {child: i for i, part in enumerate(olds) for child in part.children}

    def placed(text: str, i: int) -> str:
        """Say where, if a sentence is about only some uses of a variable or a constant."""
        is_about_it = text.startswith((f"{named(i)} is", "the constant "))
        is_partial = is_about_it and counts[text] < uses[named(i)]
        return f"in {named(parents[i])}, {text}" if is_partial and i else text

    return list(dict.fromkeys(placed(*each) for each in sentences))


def _shortest(olds: list[_Part], news: list[_Part]) -> _Account:
    """Align two trees so that the fewest nodes are gone or new."""

    @cache
    def between(i: int, j: int) -> _Account:
        before, after, replaced = olds[i], news[j], (("replaced", i, j),)
        first, second, size = before.nodes[0], after.nodes[0], len(before.nodes) + len(after.nodes)
        if is_number(first) and is_number(second):
            return _Account(0) if first.value == second.value else _Account(1, replaced)
        options = [_Account(size, replaced)]
        if first.name == second.name:
            found = list(map(between, before.children, after.children))
            steps = tuple(step for each in found for step in each.steps)
            if not steps:
                return _Account(0)
            options.append(_Account(sum(each.nodes for each in found), steps))
        for kept, added in permutations(after.children) if after.sign in ("+", "*") else ():
            nodes, steps = between(i, kept)
            more = len(news[added].nodes) + 1
            options.append(_Account(nodes + more, (*steps, (str(after.sign), i, added))))
        for kept, lost in permutations(before.children) if before.sign == "+" else ():
            nodes, steps = between(kept, j)
            more = len(olds[lost].nodes) + 1
            options.append(_Account(nodes + more, (*steps, ("gone", lost, j))))
        return min(options, key=lambda each: (each.nodes, len(each.steps)))

    return between(0, 0)


def _parts(algebra: Algebra, tree: Nodes) -> list[_Part]:
    return [
        _Part(tree[span(tree, place)], algebra.meanings.get(node.name), children(tree, place))
        for place, node in enumerate(tree)
    ]


def _factors(parts: list[_Part]) -> list[Nodes | None]:
    """Return the leaves that each node is multiplied by, or None if more is done to it."""
    factors: dict[int, Nodes] = {0: []}
    for place, (_, sign, below) in enumerate(parts):
        for child, other in permutations(below, 2) if place in factors else ():
            if sign == "+" or (sign == "-" and child < other):
                factors[child] = factors[place]
            elif sign == "*" and not parts[other].children:
                factors[child] = factors[place] + parts[other].nodes
    return list(map(factors.get, range(len(parts))))
