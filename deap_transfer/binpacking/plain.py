"""A plain packer that looks at every bin for every item. It is the check on the compiled one."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable

import numpy as np
from deap import gp

from deap_transfer.binpacking.classic import BestFit, FirstFit, SumOfSquares
from deap_transfer.binpacking.items import Seed, generator
from deap_transfer.binpacking.matrix import PolicyMatrix
from deap_transfer.binpacking.packer import Packing, Policy, checked_job
from deap_transfer.binpacking.scoring import LANGUAGE, TreePolicy
from deap_transfer.kernel import FUNCTIONS
from deap_transfer.trees.parsing import parse

Chooser = Callable[[int, list[int], list[int]], int]
"""``choose(size, spaces, fitting)`` returns one of the `fitting` bins; the last is empty."""


def pack_plainly(items: Iterable[int], capacity: int, policy: Policy, *, seed: Seed = 0) -> Packing:
    """Do what `pack` does in plain Python, thousands of times more slowly."""
    sizes, capacity = checked_job(items, capacity, policy)
    choose = _chooser(policy, capacity, seed)
    spaces, assignment = [capacity], []
    for size in sizes.tolist():
        chosen = choose(size, spaces, [n for n, space in enumerate(spaces) if space >= size])
        spaces[chosen] -= size
        assignment.append(chosen)
        if chosen == len(spaces) - 1:
            spaces.append(capacity)
    return Packing(sizes, capacity, np.array(assignment, np.int64), len(spaces) - 1)


def _chooser(policy: Policy, capacity: int, seed: Seed) -> Chooser:
    match policy:
        case FirstFit():
            return lambda size, spaces, fitting: fitting[0]
        case BestFit():
            return lambda size, spaces, fitting: min(fitting, key=spaces.__getitem__)
        case SumOfSquares():
            return _sum_of_squares
        case PolicyMatrix():
            return _by_matrix(policy, generator(seed))
        case TreePolicy():
            return _by_tree(parse(policy.expression, LANGUAGE.pset), capacity)
    raise TypeError(f"the plain packer does not know {policy!r}")


def _sum_of_squares(size: int, spaces: list[int], fitting: list[int]) -> int:
    capacity, before = spaces[-1], Counter(spaces)

    def squares_after(number: int) -> int:
        counts = before.copy()
        counts[spaces[number]] -= 1
        counts[spaces[number] - size] += 1
        return sum(count**2 for space, count in counts.items() if 0 < space < capacity)

    return min(fitting, key=lambda number: (squares_after(number), spaces[number]))


def _by_matrix(policy: PolicyMatrix, rng: np.random.Generator) -> Chooser:
    def choose(size: int, spaces: list[int], fitting: list[int]) -> int:
        def rank(number: int) -> tuple[int, int]:
            tie = spaces[number] if policy.ties == "tightest" else number
            return -policy.scores[spaces[number], size], tie

        ranked, empty = sorted(fitting, key=rank), fitting[-1]
        refusals = rng.geometric(policy.acceptance) - 1 if policy.acceptance < 1 else 0
        if refusals < ranked.index(empty):
            return ranked[refusals]
        others = ranked[ranked.index(empty) + 1 :]
        counts = Counter(spaces[number] for number in others)
        if policy.crowd is not None and max(counts.values(), default=0) > policy.crowd:
            return min(others, key=lambda n: (-counts[spaces[n]], spaces[n], n))
        return empty

    return choose


def _by_tree(tree: gp.PrimitiveTree, capacity: int) -> Chooser:
    smallest = capacity

    def choose(size: int, spaces: list[int], fitting: list[int]) -> int:
        nonlocal smallest
        smallest = min(smallest, size)
        open_bins = Counter(space for space in spaces[:-1] if space >= smallest)

        def rank(number: int) -> tuple[float, int]:
            space, left = spaces[number], spaces[number] - size
            terminals = {
                "ITEM": size / capacity,
                "SPACE": space / capacity,
                "LEFT": left / capacity,
                "NEW": space == capacity,
                "OPEN": left >= smallest,
                "WASTE": 0 if left >= smallest else left / smallest,
                "N_SPACE": open_bins[space],
                "N_LEFT": open_bins[left],
            }
            value = _value(tree, terminals)
            return math.inf if math.isnan(value) else value, space

        return min(fitting, key=rank)

    return choose


def _value(tree: gp.PrimitiveTree, terminals: dict[str, float]) -> float:
    stack: list[float] = []
    for node in reversed(tree):
        if node.arity:
            stack.append(FUNCTIONS[node.name](stack.pop(), stack.pop()))
        else:
            stack.append(float(terminals.get(node.value, node.value)))
    return stack[0]
