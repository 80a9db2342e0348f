"""How `Auto` spends its evaluations."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from deap_transfer.archive.provenance import Origin
from deap_transfer.archive.ranking import MOST_PARETO_OBJECTIVES, Fitness, best_first, total_loss
from deap_transfer.archive.target import Seed
from deap_transfer.methods.donors import Donor, spread_ties
from deap_transfer.methods.editing import Nodes, exchanged
from deap_transfer.methods.fitting import Template, Templates, minimise
from deap_transfer.methods.graft import pick_tree
from deap_transfer.methods.proposals import Proposals

_SURVEY = {"source tree": 0.06, "random": 0.08, "branch": 0.02, "matching": 0.12, "graft": 0.1}
_BATCH = 6
_LEADERS = 10
_PARENT_RANK = 3
_MEMORY = 0.85
_FLOOR = 0.15
_VERDICT = 0.5
_EDITS = ("graft", "second graft", "insertion", "swap", "crossover", "mutation", "source tree")


class Candidate(NamedTuple):
    """An individual that has been scored on the target."""

    seed: Seed
    trees: tuple[Nodes, ...]
    origin: Origin
    fitness: Fitness
    loss: float
    size: int


class _SpentError(Exception):
    """The budget is used up."""


class Screening:
    """A short search on the target that starts from the source's trees."""

    def __init__(self, proposals: Proposals, budget: int) -> None:
        self._proposals, self._target, self._budget = proposals, proposals.target, budget
        self._templates = [Templates(editor) for editor in proposals.editors]
        self._scored: dict[tuple[str, ...], Candidate] = {}
        self._kept: dict[int, Candidate] = {}
        self._ranking: list[Candidate] = []

    def run(self) -> list[Candidate]:
        """Return the candidates that are worth keeping, best first."""
        with suppress(_SpentError):
            self._survey()
            self._improve()
        return self._ranking

    def _survey(self) -> None:
        share = {kind: max(1, round(part * self._budget)) for kind, part in _SURVEY.items()}
        self._propose("source tree", share["source tree"])
        self._propose("random", share["random"])
        self._propose("branch", share["branch"])
        self._match_variables(share["matching"])
        if self._templates[0].has_arithmetic:
            for from_source in (True, False):
                for parent in [
                    c for c in self._ranking if (c.origin.source is not None) == from_source
                ][:2]:
                    self._fit("scaling", partial(Templates.scaled, decay=1e-3), parent)
        self._propose("graft", share["graft"])

    def _improve(self) -> None:
        steps: dict[str, Callable[[], None]] = {
            k: partial(self._propose, k, _BATCH) for k in _EDITS
        }
        fits = {}
        if self._templates[0].has_constants:
            fits["constants"] = Templates.as_it_is
        if self._templates[0].has_arithmetic:
            fits |= {
                "scaling": Templates.scaled,
                "variable scaling": Templates.with_variable_scaled,
                "new term": Templates.with_term,
            }
        steps |= {kind: partial(self._fit, kind, make) for kind, make in fits.items()}
        gain, cost = dict.fromkeys(steps, 1.0), dict.fromkeys(steps, float(_BATCH))
        idle = 0
        while self._ranking and idle < 50:
            if (
                _VERDICT
                and len(self._scored) > _VERDICT * self._budget
                and all(c.origin.source is None for c in self._ranking[:5])
            ):
                self._target.log.stood_aside = True
                return
            rates = np.array([gain[k] / cost[k] for k in steps])
            [kind] = random.choices(list(steps), (rates + _FLOOR * rates.mean() + 1e-12).tolist())
            before, spent = self._ranking[:_LEADERS], len(self._scored)
            steps[kind]()
            known = {each.fitness for each in before}
            won = sum(
                1 / rank
                for rank, c in enumerate(self._ranking[:_LEADERS], 1)
                if c.fitness not in known
            )
            gain[kind] = _MEMORY * gain[kind] + won
            cost[kind] = _MEMORY * cost[kind] + max(_BATCH / 2, len(self._scored) - spent)
            idle = 0 if len(self._scored) > spent else idle + 1

    def _parent(self) -> Candidate:
        return self._ranking[int(random.expovariate(1 / _PARENT_RANK)) % len(self._ranking)]

    def _propose(self, kind: str, count: int) -> None:
        parents = [
            self._parent() if self._ranking else self._proposals.blocks[0] for _ in range(count)
        ]
        made = [self._proposals.make(kind, Donor(each.trees, each.origin)) for each in parents]
        self._keep(self._score(made))

    def _match_variables(self, allowance: int) -> None:
        (tree, *others), origin = self._proposals.blocks[0]
        editor, origin = self._proposals.editors[0], origin._replace(kind="matching")
        last, loss, start = len(self._scored) + allowance, np.inf, tree
        for _ in range(allowance):
            swaps = editor.swaps(tree)
            swaps = random.sample(
                swaps, max(0, min(len(swaps), last - len(self._scored), allowance // 3 + 1))
            )
            tried = [tree, *(exchanged(tree, *swap) for swap in swaps)]
            found = self._score([([each, *others], origin) for each in tried])
            if not swaps or not found:
                return
            best = min(found, key=lambda each: each.loss)
            self._keep([best])
            if best.loss < loss:
                tree, loss = best.trees[0], best.loss
            else:
                tree, loss = editor.swapped(editor.swapped(start)), np.inf

    def _fit(
        self, kind: str, make: Callable[..., Template | None], parent: Candidate | None = None
    ) -> None:
        parent, slot = (
            (parent, 0) if parent else (self._parent(), pick_tree(self._proposals.editors))
        )
        origin, found = parent.origin._replace(kind=kind), [parent]
        if not self._templates[slot].has_arithmetic and make is not Templates.as_it_is:
            return
        if (template := make(self._templates[slot], parent.trees[slot])) is None:
            return
        tree = self._proposals.editors[slot].trimmed(template.tree) or []
        intact, template = tree is template.tree, template._replace(tree=tree)

        def losses(rows: np.ndarray) -> list[float]:
            made = [
                ([*parent.trees[:slot], template.filled(row), *parent.trees[slot + 1 :]], origin)
                for row in rows
            ]
            found.extend(scored := self._score(made))
            return [each.loss for each in scored] or [np.inf] * len(rows)

        start = [node.value for node in template.constants]
        try:
            minimise(losses, start, parent.loss if intact else losses(np.array([start]))[0])
        finally:
            self._keep([min(found, key=lambda each: each.loss)])

    def _score(self, made: Sequence[tuple[Sequence[Nodes], Origin]]) -> list[Candidate]:
        """Score what has not been scored yet, in one call, and return all that could be made."""
        target, left = self._target, self._budget - len(self._scored)
        if not left:
            raise _SpentError
        keys = []
        new: dict[tuple[str, ...], tuple[Seed, Origin]] = {}
        for trees, origin in made:
            if (seed := self._proposals.as_seed(trees)) is not None:
                keys.append(key := target.key(seed))
                if key not in self._scored and len(new) < left:
                    new.setdefault(key, (seed, origin))
        fitnesses = target.fitness_of([seed for seed, _ in new.values()])
        for (key, (seed, origin)), fitness in zip(new.items(), fitnesses, strict=True):
            trees = tuple(map(list, target.split(seed)))
            loss, size = total_loss(fitness, target.weights), sum(map(len, trees))
            self._scored[key] = Candidate(seed, trees, origin, fitness, loss, size)
            target.log.scores.append((origin, fitness))
        found = [self._scored[key] for key in keys if key in self._scored]
        if len(found) < len(keys):
            self._keep(found)
            raise _SpentError
        return found

    def _keep(self, candidates: list[Candidate]) -> None:
        self._kept |= {id(each): each for each in candidates}
        ranked = sorted(self._kept.values(), key=lambda each: (each.loss, each.size))
        if 1 < len(self._target.weights) <= MOST_PARETO_OBJECTIVES:
            order = best_first([each.fitness for each in ranked], self._target.weights)
            ranked = [ranked[index] for index in order]
        self._ranking = spread_ties(ranked, [each.fitness for each in ranked])
