"""The one reader of CSV as people save it, and the one CSV writer."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple

from deap_transfer.errors import InputError
from deap_transfer.io.files import StrPath, read_text, write_atomically

MAX_BYTES = 64 * 2**20
MAX_ROWS = 2_000_000
MAX_TITLE_ROWS = 50

_SEPARATORS = ",;\t| "
# Marks the end of the text, since the csv module lets an open quote swallow the rest in silence.
_END = "\ud800"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NO_VALUE = {"", "-", "na", "n/a", "null", "none"}
_PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?|[+-]?inf(inity)?", re.I)
_GROUPED_DIGITS = re.compile(r"[+-]?[1-9]\d{0,2}([,\s'\u2019]\d{3})+(\.\d*)?")
_SWAP_MARKS = str.maketrans(",.", ".,")

_Record = tuple[int, list[str]]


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
    """

    aliases: Sequence[str] = ()
    number: bool = False
    required: bool = True
    blanks: bool = False
    words: Mapping[str, float] = {}


@dataclass(frozen=True)
class Table:
    """A file's rows: ``lines[row]`` is a row's line, and ``columns[name][row]`` its value.

    `columns` holds only those that the file has. `unused` has the first cell of each other column,
    by its heading.
    """

    lines: list[int]
    columns: dict[str, list[Any]]
    unused: dict[str, str]

    def __iter__(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """Yield each row's line and its values by column name."""
        for line, *values in zip(self.lines, *self.columns.values(), strict=True):
            yield line, dict(zip(self.columns, values, strict=True))


def read_table(
    path: StrPath,
    columns: Mapping[str, Column],
    *,
    max_rows: int = MAX_ROWS,
    max_bytes: int = MAX_BYTES,
) -> Table:
    """Read the named columns of a CSV file.

    The header is the first row that names every required column, under any separator, in any
    letter case and order, with or without a unit in brackets. Rows above it, empty rows, comments
    and other columns are left out. Numbers may have a decimal comma and grouped digits.
    """
    text = read_text(path, max_bytes)
    separator, header, places, records = _find_header(text, columns, path)
    lines: list[int] = []
    first: list[str] = []
    cells: dict[str, list[str]] = {name: [] for name in places}
    for line, record in records:
        if record == header or (record[0].startswith("#") and len(record) < len(header)):
            continue
        if len(record) > len(header):
            raise InputError(
                f"this row has {len(record)} cells, but the header has {len(header)}; "
                f"put a cell that contains {separator!r} in quotes",
                path,
                line,
            )
        if len(lines) == max_rows:
            raise InputError(f"there are more rows than the limit of {max_rows:,}", path, line)
        lines.append(line)
        first = first or record
        for name, place in places.items():
            cells[name].append(record[place] if place < len(record) else "")
    if not lines:
        raise InputError("there are no rows below the header", path)

    numbers = (cell for name in cells if columns[name].number for cell in cells[name])
    mark = decimal_mark(numbers, default="." if separator == "," else None)
    values: dict[str, list[Any]] = {name: [] for name in cells}
    for row, line in enumerate(lines):
        for name in cells:
            try:
                values[name].append(_value(cells[name][row], columns[name], mark))
            except InputError as error:
                raise InputError(f"column {name!r}: {error}", path, line) from None
    pairs = enumerate(zip_longest(header, first, fillvalue=""))
    return Table(lines, values, dict(pair for place, pair in pairs if place not in places.values()))


def write_table(path: StrPath, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write CSV atomically. Text that a spreadsheet would run as a formula gets a leading ``'``."""
    text = io.StringIO()
    csv.writer(text).writerows(map(_as_text, row) for part in ([header], rows) for row in part)
    write_atomically(path, text.getvalue())


def decimal_mark(cells: Iterable[str], default: str | None = None) -> str | None:
    """Return the decimal mark that these numbers show, or None if they leave it open.

    The `default` is used if no number contradicts it and none needs it to group digits.
    """
    shown: set[str] = set()
    for cell in {cell for cell in cells if "." in cell or "," in cell}:
        readings = _readings(cell)
        if len(readings) == 1:
            shown.update(readings)
        elif readings and default is not None and default not in cell:
            default = None
    return default if not shown else shown.pop() if len(shown) == 1 else None


def parse_number(cell: str, mark: str | None = None) -> float:
    """Read a number as people write it. `mark` settles cases such as ``1,234``."""
    if cell.isdecimal():
        return float(cell)
    readings = _readings(cell)
    if mark in readings:
        return readings[mark]
    if not readings:
        raise InputError(f"{cell!r:.40} is not a number")
    if len(values := set(readings.values())) > 1:
        raise InputError(
            f"{cell!r} could mean {min(values):g} or {max(values):g}; "
            f"write it as {max(values):g} or as {min(values):.4f}"
        )
    return values.pop()


def _readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that fits it."""
    cell = cell.replace("\u2212", "-")
    readings = {}
    for mark, text in ((".", cell), (",", cell.translate(_SWAP_MARKS))):
        if _PLAIN_NUMBER.fullmatch(text):
            readings[mark] = float(text)
        elif _GROUPED_DIGITS.fullmatch(text):
            readings[mark] = float(re.sub(r"[^\d.-]", "", text))
    return readings


def _value(cell: str, column: Column, mark: str | None) -> str | float | None:
    if column.number and cell.lower() in column.words:
        return column.words[cell.lower()]
    if column.blanks and (cell.lower() in _NO_VALUE if column.number else not cell):
        return None
    if not cell:
        raise InputError("the cell is empty")
    if column.number:
        return parse_number(cell, mark)
    return cell[1:] if cell[0] == "'" and cell[1:].startswith(_FORMULA_STARTS) else cell


def _as_text(cell: object) -> object:
    risky = isinstance(cell, str) and cell.startswith(_FORMULA_STARTS)
    return f"'{cell}" if risky else cell


def _find_header(
    text: str, columns: Mapping[str, Column], path: StrPath
) -> tuple[str, list[str], dict[str, int], Iterator[_Record]]:
    """Return the separator, the header, each column's place in it, and the rows below it."""
    required = [name for name, column in columns.items() if column.required]
    nearest: tuple[int | None, list[str]] = (None, required)
    for separator in _SEPARATORS:
        records = _records(text, separator, path)
        for line, record in islice(records, MAX_TITLE_ROWS + 1):
            headings = [_heading(cell) for cell in record]
            places = {}
            for name, column in columns.items():
                spellings = map(_heading, (name, *column.aliases))
                if found := [heading for heading in spellings if heading in headings]:
                    places[name] = headings.index(found[0])
            missing = [name for name in required if name not in places]
            if places and not missing:
                for name, place in places.items():
                    if headings.count(headings[place]) > 1:
                        raise InputError(f"the column {name!r} is there twice", path, line)
                return separator, record, places, records
            if len(missing) < len(nearest[1]):
                nearest = (line, missing)
    if nearest[0] is None:
        raise InputError(f"found no header row with the columns: {', '.join(required)}", path)
    raise InputError(f"the header lacks the column {nearest[1][0]!r}", path, nearest[0])


def _records(text: str, separator: str, path: StrPath) -> Iterator[_Record]:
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


def _heading(cell: str) -> str:
    return re.sub(r"\([^(]*\)|\[[^[]*\]|[\W_]", "", cell.casefold())
