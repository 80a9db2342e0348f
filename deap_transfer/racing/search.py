"""`Search`: how each generation is made of the last, and scored."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, islice, starmap

import numpy as np

from deap_transfer.racing import estimates
from deap_transfer.racing.fitting import Fit
from deap_transfer.racing.halving import Pace, Round, RoundCosts, race
from deap_transfer.racing.offspring import Offspring, Weights
from deap_transfer.racing.population import Member, Memory
from deap_transfer.racing.steps import Lineage, drawn
from deap_transfer.trees.grammar import size_of

# These were chosen on the tuning problems of the gain benchmarks in benchmarks/transfer.
_EDITS: Weights = {"crossover": 3, "mutation": 1, "second graft": 0.5, "insertion": 1}
_WITH_NOISE: Weights = {"nudge": 1, "term": 3}
_WITHOUT_NOISE: Weights = {
    "graft": 1,
    "swap": 1,
    "matching": 1,
    "double graft": 1,
    "second branch": 1,
}
_FITS: Weights = {"constants": 1.5, "scaling": 1.5, "variable scaling": 1.5, "new term": 1.5}
_EVALUATIONS_A_FIT = 6
_WAVES = 2  # batches in a generation of exact costs: a fit needs one for its stencil, and one more
_LEADERS, _FADING = 6, 0.8  # a step pays if it makes a leader, and each generation fades its record
_TRIES_PER_LEADER = 10  # what a step is expected to take before it has a record
_REMEMBERED = 60  # so many of the best trees teach the surrogate, and as many of the rest


@dataclass(frozen=True)
class Search:
    """Makes and scores one generation. Each round of its `costs` is on new samples."""

    offspring: Offspring
    costs: RoundCosts
    noisy: bool
    pace: Pace
    memory: Memory

    def first(self, seeds: list[Lineage], new: Callable[[], Lineage]) -> list[Member]:
        """Return generation 0, of the source's `seeds` and `new` random trees, best first."""
        sizes = self.pace.first[0].trees, self.pace.offspring
        return self._raced(
            self.pace.first, [], self.offspring.first(self.memory.tried, seeds, new, *sizes)
        )

    def next(
        self, population: list[Member], left: int, refined: Sequence[Lineage] = ()
    ) -> list[Member]:
        """Return the survivors of a ranked `population` and their offspring, best first.

        On exact costs at most `left` evaluations are spent. The `refined` trees are scored first.
        """
        weights, records = self._weights(), self.memory.records
        survivors = self._survivors(population)
        given = self.offspring.untried(self.memory.tried, refined, min(self.pace.offspring, left))
        if self.noisy:
            made = given + self._children(survivors, weights, self.pace.offspring - len(given))
            members = self._raced(self.pace.regular, survivors, made)
        else:
            members, made = self._in_waves(survivors, weights, given, left)
        old = {id(each.individual) for each in survivors}
        won = Counter(m.origin.kind for m in members[:_LEADERS] if id(m.individual) not in old)
        tries = Counter(each.origin.kind for each in made)
        for kind in weights:
            gain, cost = records.get(kind, (0.0, 0.0))
            records[kind] = _FADING * gain + won[kind], _FADING * cost + tries[kind]
        return members

    def _survivors(self, population: list[Member]) -> list[Member]:
        """A surrogate learns from more trees than the parents."""
        if not self.offspring.steps.situations:
            return population[: self.pace.survivors]
        rest = population[(best := max(self.pace.survivors, _REMEMBERED)) :]
        return population[:best] + random.sample(rest, min(len(rest), _REMEMBERED))

    def _weights(self) -> Weights:
        """Weigh each step that the sets allow by the leaders that it has lately made per tree."""
        usual = _EDITS | (_WITH_NOISE if self.noisy else _WITHOUT_NOISE | _FITS)
        weights = {}
        for kind in filter(self.offspring.steps.can_take, usual):
            gain, cost = self.memory.records.get(kind, (0.0, 0.0))
            weights[kind] = usual[kind] * (1 + gain) / (_TRIES_PER_LEADER + cost)
        return weights

    def _children(self, members: list[Member], weights: Weights, count: int) -> list[Lineage]:
        edits = {kind: weight for kind, weight in weights.items() if kind not in _FITS}
        make = self.offspring.maker(members[: self.pace.survivors], edits, self.pace.offspring)
        return self.offspring.chosen(self.memory.tried, make, count, members)

    def _raced(
        self, rounds: list[Round], survivors: list[Member], children: list[Lineage]
    ) -> list[Member]:
        """Score the children beside the best survivors, and add to those survivors' records."""
        new = [Member(self.offspring.individual(c), 0.0, 0.0, 0, origin=c.origin) for c in children]
        references = len(survivors[: self.pace.references])
        entrants = [each.individual for each in survivors[:references] + new]
        costs = race(self.costs, entrants, rounds, references)
        totals = np.array([each.total for each in survivors], float)
        counts = np.array([each.samples for each in survivors], int)
        with np.errstate(invalid="ignore"):
            ranked = estimates.rank(totals, counts, costs, references)
        sums = np.nansum(costs, axis=1).tolist()
        sums[references:references] = [0.0] * (len(survivors) - references)  # these were not scored
        rows = zip(survivors + new, sums, *(each.tolist() for each in ranked), strict=True)
        members = (
            Member(m.individual, (m.cost * m.samples + more) / n, estimate, n, total, m.origin)
            for m, more, total, n, estimate in rows
        )
        return sorted(members, key=lambda each: each.estimate)

    def _in_waves(
        self, members: list[Member], weights: Weights, given: list[Lineage], left: int
    ) -> tuple[list[Member], list[Lineage]]:
        """Score exact costs in a few batches, in each of which the fits take a turn.

        Return the generation, and all that was scored.
        """
        fits, made = self._fits(members, weights), list[Lineage]()
        for wave in range(_WAVES):
            asked = [fit.ask() for fit in fits]
            if len(trials := [*given, *chain(*asked)]) > left:
                trials, fits, asked = list(given), [], []
            size = min(left, self.pace.offspring // _WAVES)
            trials += self._children(members, weights, max(0, size - len(trials)))
            scored = iter(self._scored(trials, wave) if trials else [])
            members = [*members, *islice(scored, len(given))]
            for fit, points in zip(fits, asked, strict=True):
                tries = list(islice(scored, len(points)))
                fit.tell([each.cost for each in tries])
                members += sorted(tries, key=lambda each: each.cost)[:1]  # they are much alike
            members = _ranked_exactly([*members, *scored])
            made, given, left = made + trials, [], left - len(trials)
        return members, made

    def _scored(self, trials: list[Lineage], wave: int) -> list[Member]:
        individuals = list(map(self.offspring.individual, trials))
        costs = estimates.summable(self.costs(individuals, wave, 1)[:, 0]).tolist()
        rows = zip(individuals, costs, trials, strict=True)
        return [Member(each, cost, cost, 1, cost, trial.origin) for each, cost, trial in rows]

    def _fits(self, members: list[Member], weights: Weights) -> list[Fit]:
        if not self.offspring.may_edit:
            return []
        steps, parents = self.offspring.steps, members[: self.pace.survivors]
        count = self.pace.offspring // _EVALUATIONS_A_FIT
        kinds = random.choices(list(weights), list(weights.values()), k=count)
        wanted = [(kind, drawn(parents)) for kind in kinds if kind in _FITS]
        starts: list[tuple[str, Lineage, float | None]]
        starts = [(kind, self.offspring.lineage(parent), parent.cost) for kind, parent in wanted]
        if not self.memory.records:  # The old tree may be right but for its scale, and rank low.
            starts[:1] = [("first scaling", block, None) for block in steps.blocks[:1]]
        return list(filter(None, starmap(steps.fit, starts)))


def _ranked_exactly(members: list[Member]) -> list[Member]:
    """Sort by cost. Of equally good trees the smallest leads, and the others come last."""
    members = sorted(members, key=lambda each: (each.cost, size_of(each.individual)))
    firsts, copies, worst = list[Member](), list[Member](), members[-1].cost
    for each in members:
        if firsts and each.cost == firsts[-1].cost:
            copies.append(each._replace(estimate=worst))
        else:
            firsts.append(each._replace(estimate=each.cost))
    return firsts + copies
