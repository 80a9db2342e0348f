"""Trees and expressions as the byte codes that compiled functions take."""

from __future__ import annotations

import re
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
_CLOSE = b"\xff"
_SHAPE = b"(" * CONSTANT + b"x" * (255 - CONSTANT) + b")"
_NUMBER = re.compile(r"(-?[0-9]+\.[0-9]+(?:e[-+][0-9]+)?)(\)*)")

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
        # Words of an expression: "add(", or a terminal with the brackets that close after it.
        self._words = {f"{name}(": bytes([code]) for name, code in functions.items()} | {
            name + ")" * closed: bytes([code]) + _CLOSE * closed
            for name, code in leaves.items()
            for closed in range(20)
        }

    def encode(self, trees: Sequence[gp.PrimitiveTree | str]) -> tuple[Forest, np.ndarray]:
        """Return the distinct trees, and for each given tree its position among them."""
        distinct: dict[_Encoded, int] = {}
        known: dict[int, int] = {}
        encoded = [
            self._read(tree) if isinstance(tree, str) else self._walk(tree, known) for tree in trees
        ]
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

    def _read(self, text: str) -> _Encoded:
        return self._skim(text) or self._walk(parse(text, self.pset), {})

    def _skim(self, text: str) -> _Encoded | None:
        """Read what `str(tree)` wrote without making nodes. Anything else is left to the parser."""
        words = text.replace("(", "(, ").split(", ")
        if len(words) > MAX_NODES:
            return None
        pieces, constants = list(map(self._words.get, words, repeat(b""))), []
        position = -1
        for _ in range(pieces.count(b"")):
            position = pieces.index(b"", position + 1)
            if not (number := _NUMBER.fullmatch(words[position])):
                return None
            constants.append(float(number[1]))
            pieces[position] = bytes([CONSTANT]) + _CLOSE * len(number[2])
        codes = b"".join(pieces)
        shape = codes.translate(_SHAPE)
        while (reduced := shape.replace(b"(xx)", b"x")) != shape:
            shape = reduced
        return (codes.replace(_CLOSE, b""), tuple(constants)) if shape == b"x" else None
