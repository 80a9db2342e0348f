"""Expressions: seeds that a person wrote down, or that another tool found."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Self

from deap import gp

from deap_transfer.archive.provenance import Origin
from deap_transfer.archive.target import Seed, Target
from deap_transfer.errors import InputError, warn
from deap_transfer.io.files import StrPath, read_text
from deap_transfer.methods import listings
from deap_transfer.trees.parsing import parse_with

MAX_BYTES = 16 * 2**20
_SET_NAME = re.compile(r"^\s*\w+:")


class Expressions:
    """Hand over expressions in DEAP's form, in Lisp's or in infix, in their order. See `parse`.

    All of them go into the population, as far as it has room, unless a `fraction` is given.

    Parameters
    ----------
    expressions
        A list of expressions, or one text with an expression a line. Empty lines, and lines that
        begin with ``#``, are skipped, and an expression goes on while a bracket is open. The trees
        of an ADF individual are separated by ``;``. The text may also be that of PySR's
        hall-of-fame CSV file or of ECJ's ``.stat`` file, whose best expressions come first.
    """

    fraction = 1.0
    _from_a_tool = False

    def __init__(self, expressions: str | Iterable[str]) -> None:
        if not isinstance(expressions, Iterable):
            raise InputError("expected expressions as text; read a file with Expressions.load")
        self._path: StrPath | None = None
        if isinstance(expressions, str):
            lines = expressions.splitlines()
            found = listings.ecj_statistics(lines) or listings.pysr_hall_of_fame(lines)
            self._lines, self._from_a_tool = found or listings.plain_list(lines), bool(found)
        else:
            numbered = enumerate(map(str, expressions), start=1)
            self._lines = {n: text for n, text in numbered if text.strip()[:1] not in ("", "#")}
        if not self._lines:
            raise InputError("no expression was found")

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read a UTF-8 file: a list of expressions, PySR's hall of fame or ECJ's statistics."""
        text = read_text(path, MAX_BYTES)
        try:
            method = cls(text)
        except InputError as error:
            raise InputError(str(error), path) from None
        method._path = path
        return method

    def __call__(self, target: Target, count: int) -> Iterator[Seed]:
        """Yield up to `count` trees for `target`.

        A mistake in any line is an error. Of another tool's file, what does not suit the target is
        left out with a warning, as long as something does.
        """
        seeds, errors = [], []
        for number, text in self._lines.items():
            try:
                trees = _trees(text, target)
            except InputError as error:
                line = number + text.count("\n", 0, getattr(error, "start", 0))
                errors.append(InputError(str(error), self._path, line))
                target.log.dropped.add(text)
                continue
            if issubclass(trees[0].root.ret, target.type_):  # mutation may ask for another type
                seeds.append(target._credit(target.join(trees), Origin.of(" ".join(text.split()))))
        if errors and (not self._from_a_tool or len(errors) == len(self._lines)):
            raise errors[0]
        if errors:
            warn(f"{len(errors)} of {len(self._lines)} expressions are left out, as in {errors[0]}")
        return iter(seeds[:count])


def _trees(text: str, target: Target) -> list[gp.PrimitiveTree]:
    texts = [_SET_NAME.sub("", each) for each in text.split(";")] if target.has_parts else [text]
    if len(texts) != len(target.parts):
        raise InputError(f"expected {len(target.parts)} trees, separated by ';'")
    pairs = zip(texts, target.parts, strict=True)
    trees = [parse_with(each, part.grammar, part.pset.ret, part.renamed) for each, part in pairs]
    if (height := max(tree.height for tree in trees)) > target.max_height:
        raise InputError(f"the tree's height of {height} passes max_height={target.max_height}")
    return trees
