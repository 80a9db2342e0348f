"""An expert's choices, and the problem of agreeing with them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple, Self

import numpy as np
from deap import gp

from deap_transfer.errors import InputError
from deap_transfer.search.experts import Decision, ranks
from deap_transfer.search.problem import CaseCosts, Problem, Trees
from deap_transfer.search.tables.primitive_sets import predictor_for

_RIVALS, _CANDIDATES = 4, 8  # kept of a decision: the expert's best few, and random others
_LOOKS_PER_DECISION = 50  # after so many for each that is wanted, the expert seems not to choose
_NODE_COST = 1e-4  # of trees that agree alike, the smaller is likelier to agree elsewhere


class Choices(NamedTuple):
    """Decisions in which it mattered what was chosen, cut or padded to one size.

    Attributes
    ----------
    values
        ``[decision, candidate, input]``.
    regret
        ``[decision, candidate]``: 0 for what the expert would take, and more the less it likes it.
    """

    values: np.ndarray
    regret: np.ndarray

    @classmethod
    def of(cls, decisions: Iterable[Decision], count: int, rng: np.random.Generator) -> Self:
        """Take the first `count` decisions in which the expert has a preference."""
        seen = islice(decisions, _LOOKS_PER_DECISION * count)
        scored = (Decision(rows, ranks(scores), *stakes) for rows, scores, *stakes in seen)
        telling = (each for each in scored if each.scores.min() < each.scores.max())
        kept = [_cut(each, rng) for each in islice(telling, count)]
        if len(kept) < 2:
            raise InputError("the expert prefers no candidate to another, so it shows nothing")
        return cls(*map(np.array, zip(*kept, strict=True)))

    def take(self, decisions: np.ndarray) -> Choices:
        return Choices(self.values[decisions], self.regret[decisions])

    def joined(self, more: Choices) -> Choices:
        return Choices(*map(np.concatenate, zip(self, more, strict=True)))

    def regrets(self, pset: gp.PrimitiveSetTyped, columns: list[int]) -> CaseCosts:
        """Return a function that gives ``regret[tree, decision]``. A tie goes to the first."""
        predictor, decisions = predictor_for(pset), np.arange(len(self.regret))
        arguments = self.values[:, :, columns].reshape(self.regret.size, -1).T.astype(float, "C")

        def of_choices(scores: np.ndarray) -> np.ndarray:
            return self.regret[decisions, ranks(scores).reshape(self.regret.shape).argmin(axis=1)]

        return lambda trees: np.array(
            list(map(of_choices, predictor.predictions(trees, arguments)))
        )

    def problem(self, pset: gp.PrimitiveSetTyped, columns: list[int], test: Choices) -> Problem:
        """Return the problem of choosing alike. Its test cost is the share of other choices."""
        seen, unseen = self.regrets(pset, columns), test.regrets(pset, columns)

        def costs(trees: Trees, rng: np.random.Generator, count: int) -> np.ndarray:
            sizes = np.array([len(tree) for tree in trees])
            return (seen(trees).mean(axis=1) + _NODE_COST * sizes)[:, None].repeat(count, axis=1)

        return Problem(pset, costs, lambda trees: (unseen(trees) > 0).mean(axis=1), noisy=False)


def _cut(decision: Decision, rng: np.random.Generator) -> Sequence[np.ndarray]:
    rows, scores, stakes = decision
    if len(scores) != len(rows):
        raise InputError(f"the expert gave {len(scores)} scores for {len(rows)} candidates")
    order = np.argsort(scores, kind="stable")
    picks = np.sort([*order[:_RIVALS], *rng.permutation(order[_RIVALS:])][:_CANDIDATES])
    # The order breaks ties, so repeats of the last candidate are never chosen.
    picks = np.pad(picks, (0, _CANDIDATES - len(picks)), mode="edge")
    places = np.unique(scores[picks], return_inverse=True)[1]
    return rows[picks], np.sqrt(places) * np.broadcast_to(stakes, len(rows))[picks]
