"""Items in a CSV file with a header: their sizes, their counts and the user's other columns."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from itertools import accumulate, pairwise

from deap_transfer.errors import InputError, warn
from deap_transfer.io import tables
from deap_transfer.io.files import StrPath
from deap_transfer.io.headers import find_column, plain_heading
from deap_transfer.io.numbers import is_number

SIZE_HEADINGS = ("size", "sizes", "item size", "weight", "weights", "length", "volume")
_COUNT = tables.Column(("counts", "quantity", "qty", "demand"), required=False)
_ADVICE = "name the column of sizes with --column (in Python, column=)"
_LONGEST_HEADER = 2_000  # in characters; a list may have all its sizes on one line
_IN_BRACKETS = re.compile(r"\([^(]*\)|\[[^[]*\]")  # a unit, which may hold a separator
_TOTAL = re.compile(r"\b((grand|sub)[ -]?)?(totals?|sum|summe|gesamt)\b", re.I)


def has_header(lines: Sequence[str]) -> bool:
    """Whether a line names a column of sizes beside others, and the next row is split alike."""
    filled = (line for line in lines if line.strip(' \t,;|"'))
    rows = (line for line in filled if not tables.is_comment(line) or re.search(r"[,;\t|]", line))
    for line, following in pairwise(rows):
        headings = _IN_BRACKETS.sub("", line[:_LONGEST_HEADER]).rstrip(" \t,;|")
        for separator in ",;\t|":
            splits_both = separator in headings and separator in following
            if splits_both and find_column(headings.split(separator), SIZE_HEADINGS):
                return True
    return False


def has_number_cell(text: str) -> bool:
    """Whether a line has a number between its separators."""
    return any(is_number(cell.strip(' "')) for cell in re.split(r"[,;|\t]", text))


def hides_numbers(line: str) -> bool:
    """Whether a comment could be an item: ``# 40`` or ``#A7 40``, but not ``# week 40``."""
    if not tables.is_comment(line := line.strip(' \t"')):
        return False
    mark, *words = line.split()
    return has_number_cell(line.lstrip("#")) or (mark != "#" and any(map(is_number, words)))


def read_item_table(path: StrPath, capacity: float, column: str | None) -> tables.Table:
    """Return a table whose first column is the sizes. A second, if any, has the counts as text."""
    sizes = tables.Column(() if column else SIZE_HEADINGS, True, largest=capacity, advice=_ADVICE)
    columns = {column or "size": sizes}
    if not (column and find_column([column], ("count", *_COUNT.aliases))):
        columns["count"] = _COUNT
    table = tables.read_table(path, columns)
    _check_for_totals(table, path)
    return table


def own_columns(table: tables.Table) -> dict[str, list[str]]:
    """Return the columns that are neither sizes nor counts, by headings that are made distinct."""
    columns: dict[str, list[str]] = {}
    for place, heading in enumerate(table.header):
        if place not in table.places.values():
            is_distinct = heading and heading not in columns
            name = heading if is_distinct else f"{heading or 'column'} {place + 1}"
            columns[name] = [row[place] for row in table.rows]
    return columns


def _check_for_totals(table: tables.Table, path: StrPath) -> None:
    """Refuse a row that sums others. An item may still have a name such as "Total Care Kit"."""
    sizes = next(iter(table.columns.values()))
    sums = [0.0, *accumulate(sizes)]  # of the rows above each row
    first_at = {round(total, 6): at for at, total in reversed(list(enumerate(sums)))}
    measures = {"", "all", "items", *map(plain_heading, (*table.header, *SIZE_HEADINGS))}

    def is_sum(at: int) -> bool:
        """Whether a row adds up two or more rows just above it, or else all the others."""
        start = first_at.get(round(sums[at] - sizes[at], 6), at)
        return at - start > 1 or (len(sizes) > 2 and math.isclose(2 * sizes[at], sums[-1]))

    for at, row in enumerate(table.rows):
        if not _TOTAL.search(" ".join(row)):
            continue
        label = next(cell for cell in row if cell and not is_number(cell))
        says_no_more = plain_heading(_TOTAL.sub("", label)) in measures  # "Total weight"
        if is_sum(at) or (_TOTAL.search(label) and says_no_more):
            message = "this row seems to be a total, not an item; remove it, or rename the item"
            raise InputError(message, path, table.lines[at])
    # Among few rows, the last may be the sum by chance, unless it also has fewer cells filled.
    least_rows = 3 if table.rows[-1].count("") > table.rows[0].count("") else 4
    if len(sizes) >= least_rows and math.isclose(sizes[-1], sums[-2]):
        doubt = f"line {table.lines[-1]} is the sum of the sizes above it, and is packed as an item"
        warn(f"{path}: {doubt}")
