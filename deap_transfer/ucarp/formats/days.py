"""Recorded days as samples, from and to CSV."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from deap_transfer.errors import InputError, warn
from deap_transfer.io.files import StrPath
from deap_transfer.io.tables import Column, read_table, write_table
from deap_transfer.ucarp.formats.finding import StreetFinder
from deap_transfer.ucarp.formats.streets import COST, DEMAND, DRIVING_COSTS, FROM, TO
from deap_transfer.ucarp.model.checks import checked_samples
from deap_transfer.ucarp.model.instance import MAX_LOADS_PER_TASK, MAX_SAMPLED_VALUES, Instance
from deap_transfer.ucarp.model.samples import Sample, Samples

_COLUMNS = {
    "day": Column(("date", "sample")),
    "from": FROM,
    "to": TO,
    "edge": Column(number=True, required=False, blanks=True),
    "demand": DEMAND._replace(required=False),
    "cost": COST._replace(
        aliases=(*DRIVING_COSTS, *COST.aliases),
        required=False,
        blanks=True,
        words={"closed": math.inf},
    ),
}


def read_days(path: StrPath, instance: Instance) -> Samples:
    """Read recorded days, in order of first appearance.

    A row has `day`, `from`, `to`, and `demand`, `cost` or both. A cost of ``closed`` closes the
    road. What a day leaves out takes its expected value, with a warning if that is a task's demand.
    """
    table = read_table(path, _COLUMNS)
    if "demand" not in table.columns and "cost" not in table.columns:
        raise InputError("the header needs a column 'demand' or 'cost', or both", path)
    days = {label: day for day, label in enumerate(dict.fromkeys(table.columns["day"]))}
    if len(days) > (most := MAX_SAMPLED_VALUES // instance.n_edges):
        raise InputError(f"{len(days):,} days are more than this network's limit of {most:,}", path)

    streets = StreetFinder(instance)
    demand = np.full((len(days), instance.n_edges), np.nan)
    cost = np.tile(instance.cost, (len(days), 1))
    listed = np.zeros(cost.shape, bool)
    for line, row in table:
        day = days[row["day"]]
        try:
            edge = _edge_of(row, streets, listed[day])
            _check_amounts(row, instance, edge)
        except InputError as error:
            raise InputError(str(error), path, line) from None
        listed[day, edge] = True
        for values, name in ((demand, "demand"), (cost, "cost")):
            if row.get(name) is not None:
                values[day, edge] = row[name]

    unknown = np.isnan(demand)
    samples = Samples(np.where(unknown, instance.demand, demand), cost)
    for label, sample in zip(days, samples, strict=True):
        try:
            checked_samples(instance, sample)
        except InputError as error:
            raise InputError(str(error).replace("sample 0", f"day {label}", 1), path) from None
    if gaps := int(unknown[:, instance.required].sum()):
        warn(
            f"{path} lacks {gaps:,} of the {len(days) * instance.n_tasks:,} demands of its "
            f"{len(days):,} days; the expected demand stands in for them"
        )
    return samples


def write_days(instance: Instance, samples: Samples | Sample, path: StrPath) -> None:
    """Write samples as the CSV that `read_days` reads."""
    ends = [[instance.nodes[node] for node in pair] for pair in instance.ends]
    rows = (
        (day, *ends[edge], edge + 1, demand, "closed" if cost == math.inf else cost)
        for day, sample in enumerate(checked_samples(instance, samples), start=1)
        for edge, (demand, cost) in enumerate(np.column_stack(sample).tolist())
    )
    write_table(path, list(_COLUMNS), rows)


def _edge_of(row: dict[str, Any], streets: StreetFinder, listed: np.ndarray) -> int:
    """Without an `edge` number, a day's rows take parallel streets in file order."""
    street, number = f"between {row['from']!r} and {row['to']!r}", row.get("edge")
    edges = streets.between(row["from"], row["to"], either_way=number is not None)
    if number is not None:
        if number - 1 not in edges:
            raise InputError(f"edge {number:g} is not {street}; edge {edges[0] + 1} is")
        edges = [int(number) - 1]
    for edge in edges:
        if not listed[edge]:
            return edge
    raise InputError(f"day {row['day']} already has a row for the street {street}")


def _check_amounts(row: dict[str, Any], instance: Instance, edge: int) -> None:
    demand, cost = row.get("demand") or 0, row.get("cost") or 0
    if demand < 0 or cost < 0:
        raise InputError(f"the {'demand' if demand < 0 else 'cost'} must be 0 or more")
    if demand > MAX_LOADS_PER_TASK * instance.capacity:
        raise InputError(f"the demand is more than {MAX_LOADS_PER_TASK:,} vehicle loads")
    if demand and not instance.required[edge]:
        raise InputError(f"this street has a demand here, but is no task in {instance.name}")
