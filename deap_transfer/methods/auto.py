"""Auto: the recommended method, which finds out what to take from the source."""

from __future__ import annotations

import math
import random
from collections.abc import Iterator
from itertools import chain, islice

from deap_transfer.archive.target import Seed, Target
from deap_transfer.errors import require_count
from deap_transfer.methods.base import Learner, Method, Source
from deap_transfer.methods.donors import Donors
from deap_transfer.methods.proposals import Proposals
from deap_transfer.methods.screening import Screening
from deap_transfer.methods.seeds import unseen

_EVALUATIONS_A_SEED = 6
_SHARE_AFTER_STANDING_ASIDE = 0.2
_DONORS = 100  # how many of the source's best trees are drawn on
_TRIES_A_SEED = 10
# The weight of each kind of step in the seeds that are made without an evaluation.
_MIX = {"source tree": 2, "branch": 1, "crossover": 2, "graft": 5}


class Auto(Learner):
    """Seed a run from the whole source run, with no method to choose.

    With an evaluator, it scores the source's best trees, their branches and random trees on the
    target, and looks for the best match of variables. It then grafts, recombines and fits
    constants, and spends more on the steps that find good trees. The best distinct trees become the
    seeds. If random trees do as well as anything made from the source, it stops early.

    Without one, it hands over a mix of the best trees, branches, crossovers and grafts.

    Parameters
    ----------
    archive
        The source run, a list of them, or a method such as `Expressions`.
    budget
        The most trees to evaluate. The default is six for each seed: at the default `fraction`,
        as many as three generations have. 0 evaluates nothing.
    """

    fraction = 0.5
    needs_history = True

    def __init__(self, archive: Source | Method, budget: int | None = None) -> None:
        super().__init__(archive)
        if budget is not None:
            require_count("budget", budget, least=0)
        self.budget = budget
        self._donors = Donors(archive)

    def __call__(self, target: Target, count: int) -> Iterator[Seed]:
        """Yield up to `count` distinct trees for `target`, the best first if they were scored."""
        if not (donors := self._donors(target, _DONORS)):
            return
        proposals = Proposals(target, donors)
        budget = _EVALUATIONS_A_SEED * count if self.budget is None else self.budget
        # A branch of another type, which mutation may ask for, has no fitness of its own.
        can_score = target.evaluate is not None and issubclass(target.type_, target.pset.ret)
        scored = Screening(proposals, budget).run() if can_score and budget else []
        if target.log.stood_aside:
            count = math.ceil(_SHARE_AFTER_STANDING_ASIDE * count)
        kinds = [
            "source tree",
            *random.choices(list(_MIX), list(_MIX.values()), k=_TRIES_A_SEED * count),
        ]
        unscored = filter(None, map(proposals.make, kinds))
        seeds = chain(map(proposals.seed, scored), map(proposals.seed, unscored))
        yield from islice(unseen(seeds, target, set()), count)
