"""Several policies on the same items."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from deap_transfer.binpacking.classic import BestFit
from deap_transfer.binpacking.instance import Instance
from deap_transfer.binpacking.items import UBP, Distribution, Seed, as_distribution, generator
from deap_transfer.binpacking.packer import Packing, Policy, check_max_open, pack
from deap_transfer.errors import InputError, require_count
from deap_transfer.runs.domain import Report
from deap_transfer.search.streams import Stream, sample_stream

if TYPE_CHECKING:
    import pandas as pd

TEST_ITEMS = 100_000  # in all the streams of a test together
_MOST_STREAMS = 100


def compare(
    policies: Mapping[str, Policy],
    source: Distribution | str | Instance | Iterable[Instance],
    *,
    streams: int = 10,
    items: int = 100_000,
    max_open: int | None = None,
    count_known: bool = False,
    seed: int = 0,
) -> pd.DataFrame:
    """Pack the same items with every policy.

    Parameters
    ----------
    policies
        By name.
    source
        Instances, or a distribution to draw `streams` streams of `items` items from. If an
        instance is sorted or grouped by size, all are shuffled, since online rules are made for
        streams. `pack` keeps the order.
    max_open, count_known
        As in `pack`.

    Returns
    -------
    pandas.DataFrame
        A row for each policy and instance: ``policy``, ``instance``, ``items``, ``bins``,
        ``lower_bound``, ``most_open``, and ``fullness`` and ``excess`` as shares.
    """
    import pandas as pd

    if not isinstance(policies, Mapping) or not policies:
        raise InputError("give the policies by name, as in {'Best Fit': BestFit()}")
    if isinstance(source, Distribution | str):
        source = drawn(as_distribution(source), streams, items, seed)
    else:
        source = [source] if isinstance(source, Instance) else list(source)
        if not all(isinstance(each, Instance) for each in source):
            raise InputError("give a distribution, or instances such as Instance(sizes, capacity)")
        source = as_streams(source, seed)
    options: Any = {"max_open": max_open, "count_known": count_known, "seed": seed}
    return pd.DataFrame(row for each in source for row in packed_by(policies, each, **options)[1])


def packed_by(
    policies: Mapping[str, Any],
    instance: Instance,
    sizes: Distribution | None = None,
    **options: Any,
) -> tuple[list[Packing], list[dict[str, Any]]]:
    """Return each policy's packing of an instance, and its row of the table of `compare`.

    An apprentice is told the range of the `sizes`, or else the instance's own. The `options` are
    those of `pack`.
    """
    check_max_open(options.get("max_open"))
    items, capacity, packings = instance.items, instance.capacity, {}
    for name, policy in policies.items():
        try:
            if hasattr(policy, "policy"):
                policy = policy.policy(sizes or UBP(capacity, int(items.min()), int(items.max())))
            packings[name] = pack(items, capacity, policy, **options)
        except InputError as error:
            units = f", in units of 1/{instance.scale}" if instance.scale > 1 else ""
            raise InputError(f"{name} on {instance.name}{units}: {error}") from None
    rows = [{"policy": name} | _figures(instance, each) for name, each in packings.items()]
    return list(packings.values()), rows


def as_streams(instances: list[Instance], seed: Seed) -> list[Instance]:
    """Return the instances, or shuffled copies if their order would flatter some of the rules."""
    if not any(each.is_sorted or each.is_grouped for each in instances):
        return instances
    rng = generator(seed)
    return [instance.shuffled(rng) for instance in instances]


def drawn(distribution: Distribution, streams: int, items: int, seed: Seed) -> Iterable[Instance]:
    """Draw streams, one at a time."""
    require_count("streams", streams)
    require_count("items", items)
    rng = generator(seed)
    return (
        Instance(distribution.sample(items, rng), distribution.capacity, f"stream {number}")
        for number in range(1, streams + 1)
    )


def _figures(instance: Instance, packing: Packing) -> dict[str, Any]:
    """One packing as a row of a table."""
    return {
        "instance": instance.name,
        "items": len(instance.items),
        "bins": packing.n_bins,
        "lower_bound": packing.lower_bound,
        "fullness": packing.fullness,
        "excess": packing.excess,
        "most_open": packing.most_open,
    }


def total_of(rows: list[dict[str, Any]]) -> dict[str, Any]:
    """Sum up rows of the table of `compare`."""
    total = {name: sum(row[name] for row in rows) for name in ("items", "bins", "lower_bound")}
    return total | {
        "fullness": sum(row["fullness"] * row["bins"] for row in rows) / total["bins"],
        "excess": (total["bins"] - total["lower_bound"]) / total["lower_bound"],
        "most_open": max(row["most_open"] for row in rows),
    }


def judged(
    distribution: Distribution,
    length: int,
    policy: Policy,
    old: Policy | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Pack test streams of this length with the policy, Best Fit, and the `old` policy if any.

    Return each one's mean fullness and its most open bins. The `options` are those of `pack`.
    """

    def packings(packer: Policy) -> list[Packing]:
        rng, count = sample_stream(Stream.TEST), min(_MOST_STREAMS, max(1, TEST_ITEMS // length))
        streams = drawn(distribution, count, length, rng)
        return [pack(each.items, each.capacity, packer, **options) for each in streams]

    test: dict[str, Any] = {"distribution": str(distribution), "items": length}
    for prefix, packer in (("", policy), ("best_fit_", BestFit()), ("old_policy_", old)):
        if packer:
            done = packings(packer)
            test[f"{prefix}fullness"] = sum(packing.fullness for packing in done) / len(done)
            test[f"{prefix}most_open"] = max(packing.most_open for packing in done)
    return test


def verdict(kind: str, tests: Sequence[dict[str, Any]], file_length: int | None) -> Report:
    """Lay the tests out. `file_length` is that of the file whose sizes were drawn from."""
    headings = {"": kind, "old_policy_": "Old policy, unchanged", "best_fit_": "Best Fit"}
    shown = [prefix for prefix in headings if f"{prefix}fullness" in tests[0]]

    def cell(test: dict[str, Any], prefix: str) -> str:
        most_open = test.get(f"{prefix}most_open")  # which an older run did not store
        return f"{test[f'{prefix}fullness']:.2%}" + (f" ({most_open:,} open)" if most_open else "")

    rows = [
        [test["distribution"], f"{test['items']:,}", *(cell(test, prefix) for prefix in shown)]
        for test in tests
    ]
    header = ["Fullness on new streams", "Items", *(headings[prefix] for prefix in shown)]
    if not file_length:
        return Report(header, rows)
    drawn = "drawn anew from the file's sizes, with decimals scaled to whole numbers"
    return Report(header, rows, [f"Judged on the file's length: {file_length:,} items, {drawn}."])
