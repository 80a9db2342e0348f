"""The one reader of CSV as people save it, and the one CSV writer.

A row or a column of numbers is used, or a warning names it. What could be read two ways is refused.
"""

from __future__ import annotations

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from deap_transfer.errors import InputError, warn
from deap_transfer.io.files import StrPath, read_text, write_atomically
from deap_transfer.io.headers import (
    MAX_TITLE_ROWS,
    Column,
    Header,
    Record,
    find_column,
    find_header,
)
from deap_transfer.io.numbers import decimal_mark, is_number, parse_number, rules_out_thousands

MAX_BYTES = 64 * 2**20
MAX_ROWS = 2_000_000

# A spreadsheet would run such a cell as a formula, or `read_table` skip it as a comment.
_NEEDS_ESCAPE = re.compile(r"[=+\-@\t\r]|#([\s#]|$)")
_NO_VALUE = {"", "-", "na", "n/a", "null", "none"}
# Numbers under these headings name a row and measure nothing.
_ID_HEADING = re.compile(r".*\b(id|osmid|key|index|name|code|sku|date)|.+ (no|nr|number)|unnamed.*")
_FIRST_ID_HEADING = re.compile(r"|no|nr|number|row|item|order")
_SPREADSHEET_ERROR = re.compile(r"#([A-Z/0]+[!?]|N/A)")


@dataclass(frozen=True)
class Table:
    """A file's rows: ``lines[row]`` is a row's line, and ``columns[name][row]`` its value.

    `columns` holds only those that the file has. `unused` has the first cell of each other column,
    by its heading. `rows` has every cell as text, `header` every heading, and `places` the position
    in them of each of `columns`.
    """

    lines: list[int]
    columns: dict[str, list[Any]]
    unused: dict[str, str]
    header: list[str]
    rows: list[list[str]]
    places: dict[str, int]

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
    letter case and order, with or without a unit. Rows above it, empty rows, comments and other
    columns are left out, with a warning if they hold numbers. A comment starts with ``#`` and a
    space; ``#1001`` is an id. Numbers may have a decimal comma and grouped digits.
    """
    header, records = find_header(read_text(path, max_bytes), columns, path)
    numeric = {
        place: columns[name] for name, place in header.places.items() if columns[name].number
    }
    width, too_long = len(header.cells), f"there are more rows than the limit of {max_rows:,}"
    body: list[Record] = []
    for line, record in records:
        if record != header.cells:
            body.append((line, record + [""] * (width - len(record))))
        if len(body) > 2 * max_rows + MAX_TITLE_ROWS:  # which leaves room for comments
            raise InputError(too_long, path, body[max_rows][0])
    body, doubts = _without_comments(body, numeric)
    if len(body) > max_rows:
        raise InputError(too_long, path, body[max_rows][0])
    for line, record in body:
        if len(record) > width:
            raise InputError(
                f"this row has {len(record)} cells, but the header has {width}; "
                f"put a cell that contains {header.separator!r} in quotes",
                path,
                line,
            )
    if not body:
        raise InputError("there are no rows below the header", path)

    lines, rows = [line for line, _ in body], [record for _, record in body]
    values = _values(body, header, columns, path)
    repeated = [(name, *column.aliases) for name, column in columns.items() if column.repeats]
    used = {*header.places.values(), *chain(*(find_column(header.cells, s) for s in repeated))}
    unused = [place for place in range(width) if place not in used]
    if above := [line for line, record in header.above if _holds_numbers(record, numeric)]:
        doubts.append(f"{name_lines(above)}: the numbers above the header are not used")
    for doubt in (*doubts, *_unused_numbers(header.cells, rows, unused, columns)):
        warn(f"{path}: {doubt}")
    firsts = {header.cells[place]: rows[0][place] for place in unused}
    return Table(lines, values, firsts, header.cells, rows, header.places)


def name_lines(lines: Sequence[int]) -> str:
    """Return ``line 3`` or ``lines 3, 5``, for a message."""
    more = f" and {len(lines) - 10:,} more" if len(lines) > 10 else ""
    return f"line{'s' * (len(lines) > 1)} {', '.join(map(str, lines[:10]))}{more}"


def is_comment(cell: str) -> bool:
    """Whether text starts with ``#``, other than as a spreadsheet's ``#DIV/0!`` does."""
    return cell.startswith("#") and not _SPREADSHEET_ERROR.match(cell)


def write_table(path: StrPath, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write CSV atomically. Text that could pass for a formula or comment gets a leading ``'``."""
    text = io.StringIO()
    csv.writer(text).writerows(map(_as_text, row) for part in ([header], rows) for row in part)
    write_atomically(path, text.getvalue())


def _holds_numbers(record: list[str], numeric: Mapping[int, Column]) -> bool:
    """Whether a row has a value in a column of numbers, even behind a ``#``."""
    cells = ((record[at].lstrip("# ").lower(), numeric[at]) for at in numeric if at < len(record))
    return any(is_number(cell) or cell in column.words for cell, column in cells)


def _without_comments(
    body: list[Record], numeric: Mapping[int, Column]
) -> tuple[list[Record], list[str]]:
    """Tell comments from rows whose first cell is an id such as ``#1001``, and name the doubts."""
    marked = {line: record for line, record in body if is_comment(record[0])}
    filled = {line for line, record in marked.items() if _holds_numbers(record, numeric)}
    ids: set[int] = set()
    if 0 not in numeric:
        ids = {line for line, record in marked.items() if re.match(r"#[^\s#]", record[0])}
        if not ids & filled:  # If there is no other row, even "# 1001" is an id.
            ids = filled if len(marked) == len(body) else set()
        # Among ids, a row without its numbers is a faulty row, unless it is all prose.
        ids = {n for n in ids if n in filled or any(marked[n][1:]) or marked[n][0][1:].isdecimal()}
    doubts = []
    if skipped := sorted(filled - ids):
        doubts.append(f"{name_lines(skipped)}: a row that starts with '#' is left out as a comment")
    if ids and len(marked) < len(body):
        elsewhere = {cell for _, record in body for cell in record[1:]}
        if odd := sorted(line for line in ids if marked[line][0] not in elsewhere):
            doubts.append(
                f"{name_lines(odd)}: {marked[odd[0]][0]!r:.40} is read as a name; "
                "to leave a row out, put a space after the '#'"
            )
    return [row for row in body if row[0] not in marked or row[0] in ids], doubts


def _unused_numbers(
    header: list[str], rows: list[list[str]], unused: list[int], columns: Mapping[str, Column]
) -> Iterator[str]:
    """Yield a warning if columns that are not read hold mostly numbers, other than ids."""
    closures = {word for c in columns.values() for word in c.words if c.words[word] == math.inf}
    names = []
    for place in unused:
        words = " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])I[dD]$", " id", header[place])))
        words = words[-200:].lower()
        if _ID_HEADING.fullmatch(words) or (place == 0 and _FIRST_ID_HEADING.fullmatch(words)):
            continue
        cells = {row[place].lower() for row in rows} - _NO_VALUE
        if cells and 2 * sum(is_number(cell) or cell in closures for cell in cells) >= len(cells):
            names.append(f"{header[place]!r:.40}" if header[place] else f"column {place + 1}")
    if names:
        yield (
            f"the numbers under {', '.join(names)} are not used; "
            f"the columns that can be read are {', '.join(columns)}"
        )


def _values(
    body: list[Record], header: Header, columns: Mapping[str, Column], path: StrPath
) -> dict[str, list[Any]]:
    wanted = [(name, place, columns[name]) for name, place in header.places.items()]
    numbers = {row[place] for _, place, column in wanted if column.number for _, row in body}
    largest = max((column.largest for _, _, column in wanted if column.number), default=0)
    point = header.separator == "," or rules_out_thousands(numbers, largest)
    mark = decimal_mark(numbers, default="." if point else None)
    values: dict[str, list[Any]] = {name: [] for name in header.places}
    for line, row in body:
        for name, place, column in wanted:
            try:
                values[name].append(_value(row[place], column, mark))
            except InputError as error:
                raise InputError(f"column {name!r}: {error}", path, line) from None
    return values


def _value(cell: str, column: Column, mark: str | None) -> str | float | None:
    if column.number and cell.lower() in column.words:
        return column.words[cell.lower()]
    if column.blanks and (cell.lower() in _NO_VALUE if column.number else not cell):
        return None
    if not cell:
        raise InputError("the cell is empty")
    if column.number:
        return parse_number(cell, mark)
    return cell[1:] if cell[0] == "'" and _NEEDS_ESCAPE.match(cell, 1) else cell


def _as_text(cell: object) -> object:
    risky = isinstance(cell, str) and _NEEDS_ESCAPE.match(cell)
    return f"'{cell}" if risky else cell
