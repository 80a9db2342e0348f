"""Trees and expressions as the byte codes that compiled functions take."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from enum import IntEnum
from itertools import chain, repeat
from typing import Any, NamedTuple

import numpy as np
from deap import gp

import deap_transfer
from deap_transfer.errors import InputError
from deap_transfer.kernel.functions import FUNCTIONS, Op, arithmetic_set

# Each distinct subtree takes a register as long as the list of candidates.
MAX_NODES = 5_000

# A node's code is its Op, or CONSTANT, or FIRST_TERMINAL plus its terminal's number.
CONSTANT = len(Op)
FIRST_TERMINAL = CONSTANT + 1
_COMMA, _CLOSE = 254, 255
_PUNCTUATION = bytes([_COMMA, _CLOSE])
_SHAPE = b"(" * CONSTANT + b"x" * (_COMMA - CONSTANT) + b",)"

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
        calls = {f"{name}(": code for name, code in functions.items()}
        self._word_codes = leaves | calls | {",": _COMMA, ")": _CLOSE}

    def encode(self, trees: Iterable[gp.PrimitiveTree | str]) -> tuple[Forest, np.ndarray]:
        """Return the distinct trees, and for each given tree its position among them."""
        distinct: dict[_Encoded, int] = {}
        positions = [distinct.setdefault(self._encode(tree), len(distinct)) for tree in trees]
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

    def _encode(self, tree: gp.PrimitiveTree | str) -> _Encoded:
        if isinstance(tree, str):
            return self._skim(tree) or self._encode(deap_transfer.parse(tree, self.pset))
        # A renamed argument keeps its old `name`; its `value` is what the user sees.
        symbols = [node.name if type(node) is gp.Primitive else node.value for node in tree]
        try:
            return _translate(symbols, self._node_codes)
        except (TypeError, ValueError):
            unknown = next(s for s in symbols if isinstance(s, str) and s not in self._node_codes)
            raise InputError(
                f"unknown symbol {unknown!r}; pass the tree's own primitive set as pset="
            ) from None

    def _skim(self, text: str) -> _Encoded | None:
        """Read an expression in DEAP's own form without making nodes, or leave it to the parser."""
        words = text.replace("(", "( ").replace(",", " , ").replace(")", " ) ").split()
        if len(words) > 2 * MAX_NODES or "_" in text or not text.isascii():
            return None
        try:
            codes, constants = _translate(words, self._word_codes)
        except ValueError:
            return None
        shape = codes.translate(_SHAPE)
        while b"(x,x)" in shape:
            shape = shape.replace(b"(x,x)", b"x")
        return (codes.translate(None, _PUNCTUATION), constants) if shape == b"x" else None


def _translate(symbols: list[Any], table: dict[str, int]) -> _Encoded:
    codes = bytes(map(table.get, symbols, repeat(CONSTANT)))
    constants, position = [], -1
    while (position := codes.find(CONSTANT, position + 1)) >= 0:
        constants.append(float(symbols[position]))
    return codes, tuple(constants)
