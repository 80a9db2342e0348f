"""How a budget of evaluations is spent."""

from __future__ import annotations

import math
from typing import NamedTuple

from deap_transfer.errors import require_count
from deap_transfer.search.retraining.race import Heat, halving, price

DEFAULT_BUDGET = 25_600  # a tenth of what the paper's settings spend
MIN_BUDGET, MAX_BUDGET = 500, 100_000_000

_FIRST_GENERATION = 4  # in broods
_BROOD_PER_SURVIVOR = 4
_PACERS = 6
_ROUNDS = 5
_FINALISTS, _FINAL_ROUNDS, _FINAL_SHARE = 16, 3, 0.08


class Plan(NamedTuple):
    """The races of a run: one for generation 0, one for each later brood, and a final.

    Attributes
    ----------
    survivors
        How many trees live on, as parents.
    pacers
        How many of the best survivors run beside each brood, so that it can be compared with them.
    """

    opening: list[Heat]
    regular: list[Heat]
    final: list[Heat]  # empty if costs are exact
    generations: int
    survivors: int
    pacers: int


def check_budget(budget: int) -> None:
    require_count("the budget", budget, least=MIN_BUDGET, most=MAX_BUDGET)


def make_plan(budget: int, noisy: bool) -> Plan:
    """A larger budget buys larger broods and, more slowly, more samples and generations."""
    brood = math.isqrt(budget)
    survivors = brood // _BROOD_PER_SURVIVOR
    samples = max(1, round((budget / DEFAULT_BUDGET) ** 0.3)) if noisy else 1
    rounds, pacers = (_ROUNDS, min(_PACERS, survivors)) if noisy else (1, 0)
    opening = list(halving(_FIRST_GENERATION * brood, samples, rounds))
    regular = list(halving(brood, samples, rounds))

    reserve = round(_FINAL_SHARE * budget) if noisy else 0
    broods, spare = divmod(budget - price(opening) - reserve, price(regular, pacers))
    fields = [max(2, min(_FINALISTS, survivors) >> index) for index in range(_FINAL_ROUNDS)]
    final = [Heat(n, (reserve + spare) // (_FINAL_ROUNDS * n)) for n in fields if noisy]
    return Plan(opening, regular, final, 1 + broods + bool(final), survivors, pacers)
