"""Finding the expressions in a text: a plain list, PySR's hall of fame or ECJ's statistics."""

from __future__ import annotations

import csv
import math
import re

from deap_transfer.errors import InputError
from deap_transfer.trees.syntax import STRING

Listing = dict[int, str]  # each expression by the number of its first line, the best first

_ECJ_TREE = re.compile(r"\s*Tree (\d+):")
_GOES_ON = re.compile(r"\s[-+*/^]\s*$|;\s*$")
_CONTINUES = re.compile(r"\s*[+*/^;]\s|\s+-\s")


def plain_list(lines: list[str], first: int = 1) -> Listing:
    """Read an expression a line. One goes on while a bracket is open, or over an operator."""
    found: dict[int, list[str]] = {}
    current: list[str] = []
    open_brackets, goes_on = 0, False
    for number, line in enumerate(lines, first):
        if line.strip()[:1] in ("", "#"):
            current.append("")  # so that an error still names the right line
            continue
        if not found or not (open_brackets > 0 or goes_on or _CONTINUES.match(line)):
            found[number], open_brackets = (current := []), 0
        current.append(line)
        bare = re.sub(STRING, "''", line)
        open_brackets += sum(map(bare.count, "([")) - sum(map(bare.count, ")]"))
        goes_on = bool(_GOES_ON.search(bare))
    return {number: "\n".join(parts).rstrip().rstrip(";") for number, parts in found.items()}


def ecj_statistics(lines: list[str]) -> Listing:
    """Read the individuals of a ``.stat`` file: the run's best, then the latest first."""
    starts = [
        (index, match) for index, line in enumerate(lines) if (match := _ECJ_TREE.match(line))
    ]
    found: Listing = {}
    for (index, match), end in zip(starts, [*(i for i, _ in starts[1:]), None], strict=False):
        section = plain_list([lines[index][match.end() :], *lines[index + 1 : end]], index + 1)
        number, text = next(iter(section.items()), (index + 1, ""))
        if int(match[1]) and found:
            found[next(reversed(found))] += f"; {text}"
        else:
            found[number] = text
    return _distinct(dict(reversed(found.items())))


def pysr_hall_of_fame(lines: list[str]) -> Listing:
    """Read the equations of a table with an ``Equation`` column, the lowest loss first."""
    start = next((i for i, line in enumerate(lines) if _is_pysr_header(line)), None)
    if start is None:
        return {}
    separator = max(",;|\t", key=lines[start].count)
    reader = csv.reader(lines[start:], delimiter=separator)
    try:
        (_, header), *rows = ((start + reader.line_num, row) for row in reader)
    except csv.Error as error:
        raise InputError(f"the table cannot be read: {error}") from None
    names = [name.strip().lower() for name in header]
    column = names.index("equation")
    loss = next((names.index(name) for name in ("loss", "mse") if name in names), None)
    end = None if column == len(names) - 1 else column + 1  # an unquoted call has commas in it
    found = []
    for number, row in rows:
        if "".join(row).strip()[:2] in ("", "#", "# ") or row == header:
            continue
        text = separator.join(row[column:end]).strip(f' "{separator}')
        try:
            value = 0.0 if loss is None else float(row[loss].replace(",", "."))
        except (IndexError, ValueError):
            text = ""
        if not text:
            raise InputError("expected a loss and an equation", line=number)
        found.append((math.inf if math.isnan(value) else value, number, text))
    if not found:
        raise InputError("the table has no equation")
    return _distinct({number: text for _, number, text in sorted(found)})


def _is_pysr_header(line: str) -> bool:
    names = {name.strip(' "').lower() for name in re.split("[,;|\t]", line)}
    return "equation" in names and bool(names & {"complexity", "loss", "mse"})


def _distinct(listing: Listing) -> Listing:
    first: dict[str, int] = {}
    return {n: t for n, t in listing.items() if first.setdefault(" ".join(t.split()), n) == n}
