"""The decisions that an expert makes on streams of items, for `Imitation` to learn from."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
from deap import gp

from deap_transfer.binpacking.items import Distribution
from deap_transfer.binpacking.matrix import PolicyMatrix
from deap_transfer.binpacking.packer import Policy, checked_job
from deap_transfer.binpacking.plain import chooser, describer, place
from deap_transfer.binpacking.scoring import DEFAULT_TERMINALS, TERMINALS
from deap_transfer.search.experts import Ask, Decision, Inputs, asking, ranks

INPUTS = Inputs(tuple(TERMINALS), len(DEFAULT_TERMINALS))
_LONGEST_STREAM = 1_000  # the plain packer looks at every bin for every item
_DECISIONS_PER_STREAM = 200
_NEEDLESS_BIN = 8  # times as bad as a wrong open bin: it may stay half empty for good


def watch(
    source: Distribution,
    items: int,
    max_open: int | None,
    count_known: bool,
    expert: Any,
    pset: gp.PrimitiveSetTyped,
    rng: np.random.Generator,
    apprentice: Ask | None,
) -> tuple[Inputs, Iterator[Decision]]:
    """Pack training streams for as long as is asked, as the apprentice or else the expert would.

    A candidate is the oldest bin with some space. They come tightest first, as ties are broken.
    """
    length = min(items, _LONGEST_STREAM)
    told = length if count_known else None
    ask: Any = None if isinstance(expert, Policy) else asking(expert, pset, INPUTS)

    def of_one_stream() -> list[Decision]:
        sizes, seen = source.sample(length, rng), list[Decision]()
        describe = describer(max_open, told)
        if ask is None:
            expert.size_range(source.capacity)  # It is asked in these units, not in finer ones.
            checked_job(sizes, source.capacity, expert, max_open)
            policy = chooser(expert, max_open, told, rng)

        def choose(size: int, spaces: list[int], fitting: list[int]) -> int:
            oldest = {spaces[number]: number for number in reversed(fitting)}
            candidates = np.array(sorted(oldest))
            described = map(describe(size, spaces), candidates.tolist())
            rows = np.array([[each[name] for name in TERMINALS] for each in described], float)
            if ask is None:
                chosen = spaces[policy(size, spaces, sorted(oldest.values()))]
                scores = _scores(expert, size, candidates, chosen)
            else:
                chosen = candidates[(scores := ranks(ask(rows))).argmin()]
            stakes = np.where(candidates == source.capacity, _NEEDLESS_BIN, 1.0)
            seen.append(Decision(rows, scores, stakes))
            return oldest[candidates[ranks(apprentice(rows)).argmin()] if apprentice else chosen]

        bins = [source.capacity]
        for size in sizes.tolist():
            place(bins, size, choose, max_open)
        return [seen[index] for index in rng.permutation(length)[:_DECISIONS_PER_STREAM]]

    return INPUTS, chain.from_iterable(iter(of_one_stream, None))


def _scores(policy: Policy, size: int, spaces: np.ndarray, chosen: int) -> np.ndarray:
    """Most policies show only what they chose. A matrix also shows what was as good."""
    if not isinstance(policy, PolicyMatrix):
        return spaces != chosen
    return -2 * policy.scores[spaces, size] + (spaces == spaces[-1])  # the empty bin loses a tie
