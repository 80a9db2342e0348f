"""Successive halving, which gives most samples to the trees that look good, on a budget."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from deap_transfer.errors import require_count
from deap_transfer.racing.estimates import summable

DEFAULT_BUDGET = 25_600  # a tenth of what the paper's settings spend
MIN_BUDGET, MAX_BUDGET = 100, 100_000_000

_BATCH = 16  # offspring come in multiples of this, so that batches fill eight workers
_FIRST_GENERATION = 4  # times as many trees as a later one has offspring, if the budget allows
_FEWEST_SURVIVORS, _OFFSPRING_PER_SURVIVOR = 12, 4
_FINALISTS, _FINAL_ROUNDS, _FINAL_SHARE = 16, 3, 0.08
_SAMPLES_PER_FINALIST = 4  # at least, in the final's first round

# ``costs(individuals, number of the round, samples)`` gives ``[individual, sample]``.
RoundCosts = Callable[[list[Any], int, int], np.ndarray]


class Round(NamedTuple):
    """This many trees are left, and each gets this many more samples."""

    trees: int
    samples: int


def halving(trees: int, samples: int, rounds: int) -> list[Round]:
    """Each round keeps half of the trees, and doubles the samples that they have seen."""
    return [Round(max(1, trees >> n), samples << max(0, n - 1)) for n in range(rounds)]


def price(rounds: Sequence[Round], references: int = 0) -> int:
    """Return the evaluations that the rounds take."""
    return sum((trees + references) * samples for trees, samples in rounds)


def race(
    score: RoundCosts, entrants: Sequence[Any], rounds: Sequence[Round], references: int
) -> np.ndarray:
    """Return ``costs[entrant, sample]``, with NaN where an entrant had dropped out.

    The first `references` entrants are in every round. Of the others, those with the lowest total
    go on. A sample on which all fail counts as an ordinary one on which all tie.
    """
    costs = np.full((len(entrants), sum(samples for _, samples in rounds)), np.nan)
    left, seen = np.arange(references, len(entrants)), 0
    is_void = np.zeros(costs.shape[1], bool)
    for number, (trees, samples) in enumerate(rounds):
        totals = costs[left, :seen].sum(axis=1, where=~is_void[:seen])
        left = left[np.argsort(totals, kind="stable")[:trees]]
        running = np.concatenate([np.arange(references), left])
        found = score([entrants[index] for index in running], number, samples)
        new = slice(seen, seen + samples)
        costs[running, new] = summable(found)
        is_void[new] = (costs[running, new] == np.inf).all(axis=0)
        seen += samples
    if is_void.any() and np.isfinite(costs).any():
        is_tied = np.outer(np.isfinite(costs).any(axis=1), is_void) & ~np.isnan(costs)
        costs[is_tied] = np.median(costs[np.isfinite(costs)])
    return costs


class Pace(NamedTuple):
    """How a search spends its budget: the rounds of successive halving in each generation."""

    first: list[Round]
    regular: list[Round]
    survivors: int  # how many trees live on, as parents
    references: int  # how many of the best survivors are scored beside the offspring
    reserve: int  # the evaluations kept for the final and for pruning; none if costs are exact

    @classmethod
    def of(cls, budget: int, noisy: bool) -> Pace:
        """A larger budget buys more offspring and, more slowly, more samples and generations."""
        offspring = _BATCH * max(1, round(math.sqrt(budget) / _BATCH))
        survivors = max(_FEWEST_SURVIVORS, offspring // _OFFSPRING_PER_SURVIVOR)
        if not noisy:
            first = offspring * min(_FIRST_GENERATION, max(2, budget // (6 * offspring)))
            return cls([Round(first, 1)], [Round(offspring, 1)], survivors, 0, 0)
        first = offspring * min(_FIRST_GENERATION, max(1, budget // (12 * offspring)))
        samples = max(1, round((budget / DEFAULT_BUDGET) ** 0.3))
        rounds, references = next(
            (rounds, references)
            for least, rounds, references in [(10_000, 5, 6), (1_000, 4, 3), (250, 3, 2), (0, 2, 2)]
            if budget >= least
        )
        regular = halving(offspring, samples, rounds)
        if offspring < 4 * _BATCH:  # the references take some of the places, to keep batches full
            regular = [Round(max(n - references, n // 2), count) for n, count in regular]
        reserve = round(max(_FINAL_SHARE * budget, min(budget / 4, 96)))
        return cls(halving(first, samples, rounds), regular, survivors, references, reserve)

    @property
    def offspring(self) -> int:
        return self.regular[0].trees

    @property
    def price(self) -> int:
        """The evaluations that a regular generation takes."""
        return price(self.regular, self.references)

    def final(self, evaluations: int) -> list[Round]:
        """Return the rounds among the best survivors that take at most so many evaluations."""
        each = evaluations // _FINAL_ROUNDS
        most = min(_FINALISTS, self.survivors, each // _SAMPLES_PER_FINALIST)
        sizes = [max(2, most >> n) for n in range(_FINAL_ROUNDS)]
        return [Round(n, each // n) for n in sizes]


def check_budget(budget: int) -> None:
    require_count("the budget", budget, least=MIN_BUDGET, most=MAX_BUDGET)
