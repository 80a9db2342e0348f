"""Trees and expressions as the byte codes that compiled functions take."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import IntEnum
from functools import reduce
from itertools import accumulate, pairwise
from operator import iadd
from typing import NamedTuple

import numpy as np
from deap import gp

from deap_transfer.archive.recording import index_distinct
from deap_transfer.errors import InputError
from deap_transfer.kernel.functions import FUNCTIONS, Op, arithmetic_set
from deap_transfer.kernel.jit import jit
from deap_transfer.trees.parsing import parse

# Each distinct subtree takes a register as long as the list of candidates.
MAX_NODES = 5_000

# A node's code is its Op, or CONSTANT, or FIRST_TERMINAL plus its terminal's number.
CONSTANT = len(Op)
FIRST_TERMINAL = CONSTANT + 1

_NODE = np.dtype([("code", np.uint8), ("value", float)])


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
        parsed = [parse(tree, self.pset) if isinstance(tree, str) else tree for tree in trees]
        # A population shares its node objects, so each is looked at once.
        nodes, indices = index_distinct(np.fromiter(reduce(iadd, parsed, []), object))
        table: dict[tuple[int, float], int] = {}
        rows = [table.setdefault(self._encoded(node), len(table)) for node in nodes]
        width = np.min_scalar_type(len(table))
        packed = np.array(rows, width).take(indices).tobytes()
        bounds = accumulate([len(tree) * width.itemsize for tree in parsed], initial=0)
        distinct: dict[bytes, int] = {}
        positions = [distinct.setdefault(packed[a:b], len(distinct)) for a, b in pairwise(bounds)]
        starts = np.fromiter(accumulate(map(len, distinct), initial=0), int) // width.itemsize
        kept, symbols = np.frombuffer(b"".join(distinct), width), np.array(list(table), _NODE)
        codes, values = symbols["code"].take(kept), symbols["value"].take(kept)
        largest = _largest(codes, starts)
        if largest < 0:
            raise InputError("a tree is malformed: every function takes two arguments")
        if largest > MAX_NODES:
            raise InputError(f"a tree of {largest:,} nodes is above the limit of {MAX_NODES:,}")
        return Forest(codes, values, starts, self._varies, largest), np.array(positions, int)

    def _encoded(self, node: gp.Primitive | gp.Terminal) -> tuple[int, float]:
        # A renamed argument keeps its old `name`; its `value` is what the user sees.
        symbol = node.name if isinstance(node, gp.Primitive) else node.value
        if not isinstance(symbol, str):
            return CONSTANT, float(symbol)
        if symbol not in self._node_codes:
            raise InputError(
                f"unknown symbol {symbol!r}; pass the tree's own primitive set as pset="
            )
        return self._node_codes[symbol], 0.0


@jit
def _largest(codes: np.ndarray, starts: np.ndarray) -> int:
    """The size of the largest tree, or -1 if one is malformed. The assembler trusts its input."""
    largest = 0
    for tree in range(len(starts) - 1):
        owed = least = 1
        for code in codes[starts[tree] : starts[tree + 1]]:
            least = min(least, owed)
            owed += 1 if code < CONSTANT else -1
        if owed or least < 1:
            return -1
        largest = max(largest, starts[tree + 1] - starts[tree])
    return largest
