"""Several policies on the same items."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from deap_transfer.binpacking.instance import Instance
from deap_transfer.binpacking.items import Distribution, Seed, as_distribution, generator
from deap_transfer.binpacking.packer import Packing, Policy, pack
from deap_transfer.errors import InputError, require_count

if TYPE_CHECKING:
    import pandas as pd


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
        Instances, or a distribution to draw `streams` streams of `items` items from.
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
    packed = partial(pack, max_open=max_open, count_known=count_known, seed=seed)
    return pd.DataFrame(
        {"policy": name} | figures(instance, packed(instance.items, instance.capacity, policy))
        for instance in ([source] if isinstance(source, Instance) else source)
        for name, policy in policies.items()
    )


def drawn(distribution: Distribution, streams: int, items: int, seed: Seed) -> Iterable[Instance]:
    """Draw streams, one at a time."""
    require_count("streams", streams)
    require_count("items", items)
    rng = generator(seed)
    return (
        Instance(distribution.sample(items, rng), distribution.capacity, f"stream {number}")
        for number in range(1, streams + 1)
    )


def figures(instance: Instance, packing: Packing) -> dict[str, Any]:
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
