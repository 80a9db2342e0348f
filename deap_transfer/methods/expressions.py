"""Expressions: seeds that a person wrote down."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Self

from deap import gp

from deap_transfer.archive.target import Seed, Target
from deap_transfer.errors import InputError
from deap_transfer.io.files import StrPath, read_text
from deap_transfer.trees.parsing import parse_with

MAX_BYTES = 16 * 2**20
_SET_NAME = re.compile(r"^\s*\w+:")


class Expressions:
    """Hand over expressions in DEAP's form or in Lisp's, in their order. See `parse`.

    All of them go into the population, as far as it has room, unless a `fraction` is given.

    Parameters
    ----------
    expressions
        A list of expressions, or one text with an expression a line. Empty lines, and lines that
        begin with ``#``, are skipped. The trees of an ADF individual are separated by ``;``.
    """

    fraction = 1.0

    def __init__(self, expressions: str | Iterable[str]) -> None:
        if not isinstance(expressions, Iterable):
            raise InputError("expected expressions as text; read a file with Expressions.load")
        self._path: StrPath | None = None
        lines = expressions.splitlines() if isinstance(expressions, str) else map(str, expressions)
        numbered = enumerate(lines, start=1)
        self._lines = {n: line for n, line in numbered if line.strip()[:1] not in ("", "#")}
        if not self._lines:
            raise InputError("no expression was found")

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read a UTF-8 text file with an expression a line."""
        text = read_text(path, MAX_BYTES)
        try:
            method = cls(text)
        except InputError as error:
            raise InputError(str(error), path) from None
        method._path = path
        return method

    def __call__(self, target: Target, count: int) -> Iterator[Seed]:
        """Yield up to `count` trees for `target`. A mistake in any line is an error."""
        seeds = []
        for number, line in self._lines.items():
            try:
                texts = (
                    [_SET_NAME.sub("", t) for t in line.split(";")] if target.has_parts else [line]
                )
                if len(texts) != len(target.parts):
                    raise InputError(f"expected {len(target.parts)} trees, separated by ';'")
                trees = list(map(_tree, texts, target.parts))
            except InputError as error:
                raise InputError(str(error), self._path, number) from None
            if issubclass(trees[0].root.ret, target.type_):  # mutation may ask for another type
                seeds.append(target.join(trees))
        return iter(seeds[:count])


def _tree(text: str, target: Target) -> gp.PrimitiveTree:
    tree = parse_with(text, target.grammar, target.pset.ret, target.rename)
    if tree.height > target.max_height:
        raise InputError(
            f"the tree's height of {tree.height} passes max_height={target.max_height}"
        )
    return tree
