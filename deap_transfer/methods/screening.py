"""How `Auto` spends its evaluations: a survey of the source, then the steps that pay best."""

from __future__ import annotations

import math
import random
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np

from deap_transfer.methods.editing import Nodes, exchanged
from deap_transfer.methods.fitting import Template, Templates, minimise
from deap_transfer.methods.leaderboard import BudgetSpentError, Candidate, Leaderboard
from deap_transfer.methods.proposals import Proposals

# Shares of the budget, chosen on the tuning pairs of benchmarks/transfer_gain.py.
_SURVEY = {"source tree": 0.06, "random": 0.08, "branch": 0.02, "graft": 0.1}
_MATCHING = 0.12  # for matching the source's variables with the target's
_DOUBLE_GRAFTS = 0.15  # only where there are no constants to fit
_VERDICT = 0.5  # the source has until then to place a tree among the leaders

_EDITS = ("graft", "second graft", "insertion", "swap", "crossover", "mutation", "source tree")
_BATCH = 6  # the trees that one step makes
_LEADERS = 10  # a step pays if it places a tree among the best so many
_MEAN_PARENT_RANK = 5
_MEMORY = 0.85  # how much a step's record fades each time that it is taken
_EXPLORATION = 0.5  # the share of the mean rate that every step is granted
_MOST_IDLE_STEPS = 50  # a small primitive set runs out of new trees

_MakeTemplate = Callable[[Templates, Nodes], Template | None]


class Screening:
    """A short search on the target that starts from the source's trees."""

    def __init__(self, proposals: Proposals, budget: int) -> None:
        self._proposals, self._board = proposals, Leaderboard(proposals.target, budget)
        self._templates = [Templates(editor) for editor in proposals.editors]

    def run(self) -> list[Candidate]:
        """Return the candidates, best first."""
        with suppress(BudgetSpentError):
            self._survey()
            self._improve()
        return self._board.ranking

    def _survey(self) -> None:
        board = self._board
        for kind, share in _SURVEY.items():
            self._propose(kind, math.ceil(share * board.budget))
        self._match_variables(math.ceil(_MATCHING * board.budget))
        if self._templates[0].has_arithmetic:
            # The old tree may be right but for its scale, and so score worse than any other.
            old = board.score(map(self._proposals.valid, self._proposals.blocks[:1]))
            leading = [each for each in board.ranking if each.origin.source is not None][:1]
            unrelated = [each for each in board.ranking if each.origin.source is None][:1]
            for parent in old + leading + unrelated:
                self._fit("scaling", partial(Templates.scaled, decay=1e-3), parent)
        else:
            self._propose("double graft", math.ceil(_DOUBLE_GRAFTS * board.budget))

    def _improve(self) -> None:
        """Draw each step in proportion to the leaders that it has lately found per evaluation."""
        board, steps = self._board, self._steps()
        gain, cost = np.ones(len(steps)), np.full(len(steps), float(_BATCH))
        idle = 0
        while board.ranking and idle < _MOST_IDLE_STEPS:
            leaders, spent = board.ranking[:_LEADERS], board.spent
            if spent > _VERDICT * board.budget and all(c.origin.source is None for c in leaders):
                self._proposals.target.log.stood_aside = True
                return
            rates = gain / cost + 1e-12
            [index] = random.choices(range(len(steps)), list(rates + _EXPLORATION * rates.mean()))
            steps[index]()
            known, now = {each.fitness for each in leaders}, board.ranking[:_LEADERS]
            won = sum(1 / rank for rank, each in enumerate(now, 1) if each.fitness not in known)
            gain[index] = _MEMORY * gain[index] + won
            cost[index] = _MEMORY * cost[index] + max(_BATCH / 2, board.spent - spent)
            idle = 0 if board.spent > spent else idle + 1

    def _steps(self) -> list[Callable[[], None]]:
        fits: dict[str, _MakeTemplate] = {}
        if any(each.has_constants for each in self._templates):
            fits["constants"] = Templates.as_it_is
        if any(each.has_arithmetic for each in self._templates):
            fits["scaling"] = Templates.scaled
            fits["variable scaling"] = Templates.with_variable_scaled
            fits["new term"] = Templates.with_term
        return [
            *(partial(self._propose, kind, _BATCH) for kind in _EDITS),
            *(partial(self._fit, kind, make) for kind, make in fits.items()),
        ]

    def _parent(self) -> Candidate:
        ranking = self._board.ranking
        return ranking[int(random.expovariate(1 / _MEAN_PARENT_RANK)) % len(ranking)]

    def _propose(self, kind: str, count: int) -> None:
        made = (self._proposals.make(kind, self._parent) for _ in range(count))
        self._board.enter(self._board.score(made))

    def _match_variables(self, allowance: int) -> None:
        """Hill-climb by exchanging the best tree's variables, and restart at each local optimum."""
        board, editor, best = self._board, self._proposals.editors[0], self._proposals.blocks[0]
        tree, loss, last = best.trees[0], math.inf, board.spent + allowance
        for _ in range(allowance):
            swaps = editor.swaps(tree)
            count = min(len(swaps), last - board.spent - 1, allowance // 3 + 1)
            if count <= 0:
                return
            tried = [tree, *(exchanged(tree, *swap) for swap in random.sample(swaps, count))]
            found = board.score(self._proposals.changed(best, "matching", t) for t in tried)
            if not found:
                return
            board.enter([leader := min(found, key=lambda each: each.loss)])
            if leader.loss < loss:
                tree, loss = leader.trees[0], leader.loss
            else:
                tree, loss = editor.swapped(editor.swapped(best.trees[0])), math.inf

    def _fit(self, kind: str, make: _MakeTemplate, parent: Candidate | None = None) -> None:
        """Fit the constants of a template. Only the best try is ranked, as all are much alike."""
        slot = 0 if parent else self._proposals.pick_tree()
        parent = parent or self._parent()
        if (whole := make(self._templates[slot], parent.trees[slot])) is None:
            return
        template = whole._replace(tree=self._proposals.editors[slot].trimmed(whole.tree) or [])
        found = [parent]

        def losses(rows: np.ndarray) -> list[float]:
            made = (self._proposals.changed(parent, kind, template.filled(r), slot) for r in rows)
            found.extend(scored := self._board.score(made))
            return [each.loss for each in scored] or [math.inf] * len(rows)

        start = np.array([node.value for node in template.constants])
        try:
            # A template starts out computing what its parent does, unless it had to be trimmed.
            loss = parent.loss if template.tree is whole.tree else losses(start[None])[0]
            minimise(losses, start, loss)
        finally:  # even if the budget runs out
            self._board.enter([min(found, key=lambda each: each.loss)])
