"""Items in a table with a header: their sizes, their counts and the user's other columns."""

from __future__ import annotations

import re
from collections.abc import Mapping
from itertools import accumulate

from deap_transfer.errors import InputError
from deap_transfer.io.files import StrPath
from deap_transfer.io.headers import IGNORE, Column, advice, find_column
from deap_transfer.io.numbers import is_number
from deap_transfer.io.tables import Table, read_table

SIZE_HEADINGS = ("size", "sizes", "item size", "weight", "weights", "length", "volume")
MEANINGS = ("size", "count")
_COUNT_HEADINGS = ("count", "counts", "quantity", "qty", "demand")
_NEWER_COUNT_HEADINGS = ("pieces", "pcs", "copies")  # which the files of stored runs went without
_HARMLESS = (
    r"item|parcel|part|article|product|customer|serial|zip|phone|time|priority"
    r"|(unit )?(price|cost|value)( \w+)?|bin|instance"
)
_SUSPECT = r"\b(count|qty|quantity|pieces|pcs|copies)\b|total (number|no|nr)\b"
_MEASURES = r"(\w+ )?(width|height|depth|thickness|diameter|mass|weight|length|volume)( \w+)?"
_TOTAL = r"\b((grand|sub)[ -]?)?(totals?|sum|summe|gesamt)\b"
_ONLY_TOTAL = rf"{_TOTAL}( (all|items|{'|'.join(SIZE_HEADINGS)}))?( ?\(.*\))?:?"


def read_item_table(
    path: StrPath, capacity: float, meanings: Mapping[str, str], stored: bool
) -> Table:
    """Return a table with the column ``size``, and perhaps ``count`` as text."""
    counts = _COUNT_HEADINGS if stored else (*_COUNT_HEADINGS, *_NEWER_COUNT_HEADINGS)
    columns = {
        "size": Column(SIZE_HEADINGS, number=True, largest=capacity),
        "count": Column(counts, required=False),
    }
    table = read_table(path, columns, meanings, stored=stored)
    if not stored:
        harmless = f"{_HARMLESS}|{_MEASURES}" if "size" in meanings.values() else _HARMLESS
        table.refuse_unknown(MEANINGS, harmless, (), _SUSPECT)
        _refuse_totals(table)
        for place in set(find_column(table.header, ["unit", "units", "uom"])) & set(table.unknown):
            if len({row[place].lower() for row in table.rows}) > 1:
                way_on = f"convert them, or pass {advice(table.header[place], IGNORE)}"
                raise InputError(f"the sizes seem to be in several units; {way_on}", path)
    return table


def own_columns(table: Table) -> dict[str, list[str]]:
    """Return the columns that are neither sizes nor counts, by headings that are made distinct."""
    columns: dict[str, list[str]] = {}
    for place, heading in enumerate(table.header):
        if place not in table.places.values():
            is_distinct = heading and heading not in columns
            name = heading if is_distinct else f"{heading or 'column'} {place + 1}"
            columns[name] = [row[place] for row in table.rows]
    return columns


def _refuse_totals(table: Table) -> None:
    """Refuse a row that sums others. An item may still have a name such as "Total Care Kit"."""
    labels = [[cell.lower() for cell in row if cell and not is_number(cell)] for row in table.rows]
    sums = [round(total, 6) for total in accumulate(table.columns["size"], initial=0)]
    rows_above = {total: at for at, total in enumerate(sums)}
    first_gap = next((at for at, row in enumerate(table.rows) if not all(row)), None)
    for at, texts in enumerate(labels):
        start = rows_above.get(round(2 * sums[at] - sums[at + 1], 6), at)  # of the rows it sums
        sums_all = len(labels) > 2 and round(2 * (sums[at + 1] - sums[at]), 6) == sums[-1]
        is_named = any(re.search(_TOTAL, text) for text in texts)
        is_bare = (labels[0] and not texts) or at == first_gap
        is_total = (is_named and (at - start > 1 or sums_all)) or (
            is_bare and start == 0 and at > 1
        )
        if is_total or any(re.fullmatch(_ONLY_TOTAL, text) for text in texts[:1]):
            way_on = "rename the item" if is_named else "fill its empty cells"
            message = f"this row seems to be a total, not an item; remove it, or {way_on}"
            raise InputError(message, table.path, table.lines[at])
