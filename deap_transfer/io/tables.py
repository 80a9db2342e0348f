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
from itertools import chain, islice
from typing import Any, NamedTuple

from deap_transfer.errors import InputError, warn
from deap_transfer.io.files import StrPath, read_text, write_atomically
from deap_transfer.io.numbers import decimal_mark, is_number, parse_number, rules_out_thousands

MAX_BYTES = 64 * 2**20
MAX_ROWS = 2_000_000
MAX_TITLE_ROWS = 50

_SEPARATORS = ",;\t| "
# Marks the end of the text, since the csv module lets an open quote swallow the rest in silence.
_END = "\ud800"
# A spreadsheet would run such a cell as a formula, or `read_table` skip it as a comment.
_NEEDS_ESCAPE = re.compile(r"[=+\-@\t\r]|#([\s#]|$)")
_NO_VALUE = {"", "-", "na", "n/a", "null", "none"}
_UNIT = re.compile(
    r"[\W_]+(in[\W_]+)?([mckd]?m[23\u00b2\u00b3]?|[mk]?g|[mc]?l|[kmg]b|t|lbs?|oz|in|inch(es)?|ft|s|min|h"
    r"|pcs|eur|usd|(kilo|milli|centi)?(met|lit)(re|er)s?|(kilo)?grams?)\W*$"
)
# Numbers under these headings name a row and measure nothing.
_ID_HEADING = re.compile(r".*\b(id|osmid|key|index|name|code|sku|date)|.+ (no|nr|number)|unnamed.*")
_FIRST_ID_HEADING = re.compile(r"|no|nr|number|row|item|order")
_SPREADSHEET_ERROR = re.compile(r"#([A-Z/0]+[!?]|N/A)")

_Record = tuple[int, list[str]]  # a row's line and its cells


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
    header, records = _find_header(read_text(path, max_bytes), columns, path)
    numeric = {
        place: columns[name] for name, place in header.places.items() if columns[name].number
    }
    width, too_long = len(header.cells), f"there are more rows than the limit of {max_rows:,}"
    body: list[_Record] = []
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
    body: list[_Record], numeric: Mapping[int, Column]
) -> tuple[list[_Record], list[str]]:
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
    body: list[_Record], header: _Header, columns: Mapping[str, Column], path: StrPath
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


class _Header(NamedTuple):
    separator: str
    cells: list[str]
    places: dict[str, int]
    above: list[_Record]


class _Miss(NamedTuple):
    """A row that is not the header. It has no `headings` if it looks like a title or like data."""

    line: int
    cells: list[str]
    missing: list[str]
    headings: int


def _find_header(
    text: str, columns: Mapping[str, Column], path: StrPath
) -> tuple[_Header, Iterator[_Record]]:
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
            header = _Header(separator, cells, places, top[:at])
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
