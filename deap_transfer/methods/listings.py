"""Finding the expressions in a text: a plain list, PySR's hall of fame or ECJ's statistics."""

from __future__ import annotations

import math
import re
from itertools import islice, pairwise

from deap_transfer.archive.records import first_of_each
from deap_transfer.errors import InputError
from deap_transfer.io.headers import MAX_TITLE_ROWS, Column, find_header
from deap_transfer.trees.syntax import STRING

Listing = dict[int, str]  # each expression by the number of its first line, the best first

_ECJ_TREE = re.compile(r"\s*Tree (\d+):")
_ECJ_SUBPOPULATION = re.compile(r"\s*Subpopulation (\d+):")
_ECJ_FITNESS = re.compile(
    r"\s*Fitness: *(?:(Standardized|Raw)=)?([-+]?(?:\d+\.?\d*(?:E-?\d+)?|Infinity|NaN))(?: |$)"
)
_PYSR = {
    "equation": Column(["equation"]),
    "loss": Column(["loss", "mse"], required=False),
    "complexity": Column(["complexity"], required=False),
}
_GOES_ON = re.compile(r"\s[-+*/%^]\s*$|;\s*$")
_CONTINUES = re.compile(r"\s*[+*/%^;]\s|\s+-\s")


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
    """Read the individuals of a ``.stat`` file: the run's best, then the latest first.

    Of one generation's subpopulations, the fittest individual comes first.
    """
    starts = [index for index, line in enumerate(lines) if _ECJ_TREE.match(line)]
    ends = dict(pairwise([*starts, len(lines)]))
    found: Listing = {}
    ranks: dict[int, tuple[int, float]] = {}  # each individual's generation, negated, and its cost
    generation, subpopulation, cost = 0, 0, None
    for index, line in enumerate(lines if starts else ()):
        if re.search(r"\bCollaborator\b", line):
            raise InputError(
                "these individuals coevolved, so each is only part of a solution; list the trees "
                "of the one that you want on one line, separated by ';'",
                line=index + 1,
            )
        if match := _ECJ_SUBPOPULATION.match(line):
            subpopulation, cost = int(match[1]), None
        elif match := _ECJ_FITNESS.match(line):  # Koza's fitness is a cost, and any other a gain.
            cost = float(match[2]) if match[1] else -float(match[2])
            cost = math.inf if math.isnan(cost) else cost
        elif match := _ECJ_TREE.match(line):
            section = plain_list([line[match.end() :], *lines[index + 1 : ends[index]]], index + 1)
            number, text = next(iter(section.items()), (index + 1, ""))
            if int(match[1]) and found:
                found[next(reversed(found))] += f"; {text}"
                continue
            if subpopulation and cost is None:
                problem = "without one number as the fitness, subpopulations cannot be ranked"
                raise InputError(f"{problem}; keep only the one that you want", line=index + 1)
            generation += not subpopulation
            found[number], ranks[number] = text, (-generation, cost or 0.0)
    return _distinct({number: found[number] for number in sorted(found, key=ranks.__getitem__)})


def pysr_hall_of_fame(lines: list[str]) -> Listing:
    """Read the equations of a table with an ``Equation`` column, the lowest loss first."""
    if "equation" not in "".join(islice(filter(str.strip, lines), MAX_TITLE_ROWS + 1)).lower():
        return {}
    try:
        header = find_header("\n".join(lines), _PYSR, {}, None)
    except InputError:
        return {}
    if len(header.places) < 2 or header.separator == " ":
        return {}
    column, loss = header.places["equation"][0], header.places.get("loss")
    is_last = column == len(header.cells) - 1
    end = None if is_last else column + 1  # an unquoted call has commas in it
    found = []
    for number, row in header.below:
        if row[0][:2] in ("#", "# ") or row == header.cells:
            continue
        text = header.separator.join(row[column:end]).strip(f' "{header.separator}')
        try:
            value = float(row[loss[0]].replace(",", ".")) if loss else 0.0
        except (IndexError, ValueError):
            text = ""
        if not text:
            raise InputError("expected a loss and an equation", line=number)
        found.append((math.inf if math.isnan(value) else value, number, text))
    if not found:
        raise InputError("the table has no equation")
    return _distinct({number: text for _, number, text in sorted(found)})


def _distinct(listing: Listing) -> Listing:
    return dict(first_of_each(listing.items(), lambda item: " ".join(item[1].split())))
