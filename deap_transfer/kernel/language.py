"""Trees and expressions as the byte codes that compiled functions take."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import IntEnum
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np
from deap import gp

from deap_transfer.errors import InputError
from deap_transfer.kernel.functions import FUNCTIONS, Op, arithmetic_set
from deap_transfer.trees.parsing import parse

# Each distinct subtree takes a register as long as the list of candidates.
MAX_NODES = 5_000

# A node's code is its Op, or CONSTANT, or FIRST_TERMINAL plus its terminal's number.
CONSTANT = len(Op)
FIRST_TERMINAL = CONSTANT + 1

_Encoded = tuple[bytes, tuple[float, ...]]


class Varies(IntEnum):
    """What a value depends on. A subtree's is the bitwise or of its terminals'."""

    NEVER = 0
    BY_CANDIDATE = 1
    BY_DECISION = 2
    BY_BOTH = 3


class Forest(NamedTuple):
    """Distinct trees in prefix order. Tree i is ``codes[starts[i] : starts[i + 1]]``."""

    codes: np.ndarray
    values: np.ndarray  # at the positions of the constants
    starts: np.ndarray
    varies: np.ndarray  # of each terminal
    largest: int  # the nodes of the largest tree


class Language:
    """A problem's terminals. The i-th of them is read from register i."""

    def __init__(self, terminals: Mapping[str, Varies]) -> None:
        self.pset = arithmetic_set("policy", list(terminals))
        self._varies = np.array(list(terminals.values()), np.int64)
        leaves = {name: FIRST_TERMINAL + index for index, name in enumerate(terminals)}
        functions = {name: int(Op[name.upper()]) for name in FUNCTIONS}
        self._node_codes = leaves | functions

    def encode(self, trees: Sequence[gp.PrimitiveTree | str]) -> tuple[Forest, np.ndarray]:
        """Return the distinct trees, and for each given tree its position among them."""
        distinct: dict[_Encoded, int] = {}
        known: dict[int, int] = {}
        # A list, so that no node is freed and its id reused while `known` holds it.
        parsed = [parse(tree, self.pset) if isinstance(tree, str) else tree for tree in trees]
        encoded = [self._walk(tree, known) for tree in parsed]
        positions = [distinct.setdefault(each, len(distinct)) for each in encoded]
        sizes = [len(codes) for codes, _ in distinct]
        largest = max(sizes, default=0)
        if largest > MAX_NODES:
            raise InputError(f"a tree of {largest:,} nodes is above the limit of {MAX_NODES:,}")
        codes = np.frombuffer(b"".join(codes for codes, _ in distinct), np.uint8)
        values = np.zeros(len(codes))
        values[codes == CONSTANT] = list(chain.from_iterable(numbers for _, numbers in distinct))
        starts = np.cumsum([0, *sizes])
        # The assembler trusts its input: each tree must end exactly where it runs out of leaves.
        owed = np.cumsum(np.where(codes < CONSTANT, 1, -1)) + np.repeat(range(len(sizes)), sizes)
        if not np.array_equal(np.flatnonzero(owed < 0) + 1, starts[1:]):
            raise InputError("a tree is malformed: every function takes two arguments")
        return Forest(codes, values, starts, self._varies, largest), np.array(positions, int)

    def _walk(self, tree: gp.PrimitiveTree, known: dict[int, int]) -> _Encoded:
        """A population shares its node objects, so `known` keeps the code of each by its id."""
        codes = bytes(map(known.get, map(id, tree), repeat(CONSTANT)))
        constants, position = [], -1
        while (position := codes.find(CONSTANT, position + 1)) >= 0:
            value = getattr(tree[position], "value", "")
            if isinstance(value, str):  # no constant, but a node that was not yet known
                known.update({id(node): self._code(node) for node in tree})
                return self._walk(tree, known)
            constants.append(float(value))
        return codes, tuple(constants)

    def _code(self, node: gp.Primitive | gp.Terminal) -> int:
        # A renamed argument keeps its old `name`; its `value` is what the user sees.
        symbol = node.name if isinstance(node, gp.Primitive) else node.value
        if not isinstance(symbol, str):
            return CONSTANT
        if symbol not in self._node_codes:
            raise InputError(
                f"unknown symbol {symbol!r}; pass the tree's own primitive set as pset="
            )
        return self._node_codes[symbol]
