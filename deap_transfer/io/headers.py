"""Finding a CSV file's header: its separator, its line, and the place of each wanted column."""

from __future__ import annotations

import csv
import io
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import NamedTuple

from deap_transfer.errors import InputError
from deap_transfer.io.files import StrPath
from deap_transfer.io.numbers import is_number

MAX_TITLE_ROWS = 50

_SEPARATORS = ",;\t| "
# Marks the end of the text, since the csv module lets an open quote swallow the rest in silence.
_END = "\ud800"
_UNIT = re.compile(
    r"[\W_]+(in[\W_]+)?([mckd]?m[23\u00b2\u00b3]?|[mk]?g|[mc]?l|[kmg]b|t|lbs?|oz|in|inch(es)?|ft|s|min|h"
    r"|pcs|eur|usd|(kilo|milli|centi)?(met|lit)(re|er)s?|(kilo)?grams?)\W*$"
)

Record = tuple[int, list[str]]  # a row's line and its cells


class Column(NamedTuple):
    """A column to look for.

    Attributes
    ----------
    aliases
        Other headings for it, the most fitting first.
    number
        Whether its cells are numbers. Otherwise they stay text.
    required
        Whether the file must have it.
    blanks
        Whether a cell may be empty. An empty cell is None.
    words
        Lower-case words that stand for a number, such as ``{"closed": math.inf}``.
    repeats
        Whether the header may have it twice. The first is then read.
    largest
        The largest number that makes sense. It can show that ``1.200`` is not 1200.
    advice
        What to tell the user if the column is missing.
    """

    aliases: Sequence[str] = ()
    number: bool = False
    required: bool = True
    blanks: bool = False
    words: Mapping[str, float] = {}
    repeats: bool = False
    largest: float = math.inf
    advice: str = ""


def find_column(cells: Sequence[str], spellings: Sequence[str]) -> list[int]:
    """Return the places of the first spelling that a header has: as it is, or else with a unit."""
    for headings in (cells, [_UNIT.sub("", cell[:200].casefold()) for cell in cells]):
        plain = list(map(plain_heading, headings))
        for spelling in map(plain_heading, spellings):
            if spelling in plain:
                return [place for place, heading in enumerate(plain) if heading == spelling]
    return []


def plain_heading(cell: str) -> str:
    """Return a heading's letters and digits in lower case, without what it has in brackets."""
    return re.sub(r"\([^(]*\)|\[[^[]*\]|[\W_]", "", cell.casefold())


class Header(NamedTuple):
    separator: str
    cells: list[str]
    places: dict[str, int]
    above: list[Record]


class _Miss(NamedTuple):
    """A row that is not the header. It has no `headings` if it looks like a title or like data."""

    line: int
    cells: list[str]
    missing: list[str]
    headings: int


def find_header(
    text: str, columns: Mapping[str, Column], path: StrPath
) -> tuple[Header, Iterator[Record]]:
    """Return the header and the rows below it."""
    required = [name for name, column in columns.items() if column.required]
    lone = None  # A heading alone on its line may be the title above the real header.
    misses = []
    for separator in _SEPARATORS:
        if lone and separator == " ":
            break
        top = list(islice(_records(text, separator, path), MAX_TITLE_ROWS + 1))
        for at, (line, cells) in enumerate(top):
            found = {name: find_column(cells, (name, *c.aliases)) for name, c in columns.items()}
            places = {name: matches[0] for name, matches in found.items() if matches}
            if (missing := [name for name in required if name not in places]) or not places:
                is_text = separator != " " and not any(map(is_number, cells))
                misses.append(_Miss(line, cells, missing, len(cells) if is_text else 0))
                continue
            for name, matches in found.items():
                if len(matches) > 1 and not columns[name].repeats:
                    raise InputError(f"the column {name!r} is there twice", path, line)
            header = Header(separator, cells, places, top[:at])
            below = islice(_records(text, separator, path), at + 1, None)
            if len(cells) > 1:
                return header, below
            lone = lone or (header, below)
    if lone:
        return lone
    raise _no_header(misses, columns, path)


def _no_header(misses: list[_Miss], columns: Mapping[str, Column], path: StrPath) -> InputError:
    """Describe the row that came nearest: the fewest missing columns, then the most headings."""
    required = [name for name, column in columns.items() if column.required]
    line, cells, missing, headings = min(
        misses,
        key=lambda miss: (len(miss.missing), -miss.headings, miss.line, miss.missing, miss.cells),
        default=_Miss(0, [], required, 0),
    )
    advice = "".join(f"; {columns[name].advice}" for name in missing if columns[name].advice)
    has = ", ".join(f"{cell!r:.40}" for cell in cells[:20])
    if len(missing) < len(required):
        return InputError(f"the header lacks the column {missing[0]!r}; it has {has}", path, line)
    seen = f"; line {line} has {has}" if headings else ""
    return InputError(
        f"found no header row with the columns: {', '.join(required)}{seen}{advice}", path
    )


def _records(text: str, separator: str, path: StrPath) -> Iterator[Record]:
    """Yield each row that is not empty, with its first line and without empty cells at its end."""
    rows = chain(io.StringIO(text, newline=""), [_END])
    reader = csv.reader(rows, delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for record in reader:
            if record and record[-1].endswith(_END):
                if record != [_END] or reader.line_num > line:
                    raise InputError("a quote in this row is never closed", path, line)
                return
            cells = [cell.strip() for cell in record]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"this is not CSV: {error}", path, line) from None
