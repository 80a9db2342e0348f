"""A new policy beside Best Fit, on streams that it was not trained on."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from deap_transfer.runs.domain import Report
from deap_transfer.search.problem import Stream, sample_stream

if TYPE_CHECKING:
    from deap_transfer.binpacking import Distribution, Policy

TEST_ITEMS = 100_000  # in all the streams of a test together
_MOST_STREAMS = 100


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
    from deap_transfer import binpacking as bp

    def packings(packer: Policy) -> list[bp.Packing]:
        rng, count = sample_stream(Stream.TEST), min(_MOST_STREAMS, max(1, TEST_ITEMS // length))
        streams = (distribution.sample(length, rng) for _ in range(count))
        return [bp.pack(items, distribution.capacity, packer, **options) for items in streams]

    test: dict[str, Any] = {"distribution": str(distribution), "items": length}
    for prefix, packer in (("", policy), ("best_fit_", bp.BestFit()), ("old_policy_", old)):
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
