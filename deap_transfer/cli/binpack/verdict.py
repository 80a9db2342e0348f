"""A new policy beside Best Fit, on streams that it was not trained on."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from deap_transfer.runs.domain import Report
from deap_transfer.search.problem import Stream, sample_stream

if TYPE_CHECKING:
    from deap_transfer.binpacking import Distribution, Policy

TEST_ITEMS = 100_000


def judged(
    distribution: Distribution, length: int, policy: Policy, old: Policy | None = None
) -> dict[str, Any]:
    """Return the mean fullness of the policy, of Best Fit, and of the `old` policy if any."""
    from deap_transfer import binpacking as bp

    def fullness(packer: Policy) -> float:
        rng, count = sample_stream(Stream.TEST), min(100, max(1, TEST_ITEMS // length))
        streams = (distribution.sample(length, rng) for _ in range(count))
        return sum(bp.pack(s, distribution.capacity, packer).fullness for s in streams) / count

    return {
        "distribution": str(distribution),
        "items": length,
        "fullness": fullness(policy),
        "best_fit_fullness": fullness(bp.BestFit()),
    } | ({"old_policy_fullness": fullness(old)} if old else {})


def verdict(kind: str, tests: Sequence[dict[str, Any]], file_length: int | None) -> Report:
    """Lay the tests out. `file_length` is that of the file whose sizes were drawn from."""
    headings = {
        "fullness": kind,
        "old_policy_fullness": "Old policy, unchanged",
        "best_fit_fullness": "Best Fit",
    }
    shown = [key for key in headings if key in tests[0]]
    rows = [
        [test["distribution"], f"{test['items']:,}", *(f"{test[key]:.2%}" for key in shown)]
        for test in tests
    ]
    drawn = "drawn anew from the file's sizes, with decimals scaled to whole numbers"
    remarks = (
        [f"Judged on the file's length: {file_length:,} items, {drawn}."] if file_length else []
    )
    return Report(
        ["Fullness on new streams", "Items", *map(headings.__getitem__, shown)], rows, remarks
    )
