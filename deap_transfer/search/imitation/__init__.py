"""Imitation: transfer by behaviour, for when no symbol is shared."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np
from deap import gp

from deap_transfer.archive import Archive, Target
from deap_transfer.archive.records import first_of_each
from deap_transfer.errors import InputError, require_count
from deap_transfer.methods.learner import PICKLE
from deap_transfer.methods.sources import Source, as_source
from deap_transfer.racing.halving import check_budget
from deap_transfer.search.experts import Ask, Decision, Inputs, Watch, asking
from deap_transfer.search.imitation.choices import Choices
from deap_transfer.search.problem import Problem
from deap_transfer.search.result import Result
from deap_transfer.search.retraining import retrain
from deap_transfer.search.retraining.strategy import good_trees
from deap_transfer.search.settings import DEFAULT_HEIGHT
from deap_transfer.search.streams import Stream, sample_stream
from deap_transfer.trees.randomness import seeded

__all__ = ["Imitation"]

_HELD_OUT = 5  # one in so many decisions or rows, to measure the agreement on
_MAX_DECISIONS = 100_000
# Short runs from scratch agree with the expert in different ways, which makes far better seeds
# than one long run's near copies. A last run goes on from them all.
_SHORT_RUNS, _SHORTEST, _SHORT_SHARE = 8, 1_000, 2 / 3
_TREES_READ_PER_SEED = 3  # many of them choose alike
_LESSONS = 3  # the most times that the last run is made
_STRAYING = 0.1  # a tree strays if, on its own, it disagrees in this many more of its decisions


class Imitation:
    """Watch an expert, and evolve trees of the target's own primitive set that agree with it.

    This is a transfer method. The expert need share no symbol with the target, nor be a tree.
    It is the apprenticeship of Asta et al. (2013), with GP trees as the apprentices.

    Parameters
    ----------
    expert
        A tree, an expression, or a run's `Archive` or `Result`; a function of the inputs; a fitted
        model with ``predict``; a packing policy; or an array of answers that were already given.
    situations
        What the expert is asked about. A `Problem` of routing, packing or a simulator lets it make
        that problem's decisions. A table ``[row, input]`` asks for predictions. A list of such
        tables asks for a choice among the rows of each: the lowest answer wins, or True, or the
        candidate that a classifier of 0 and 1 finds likeliest to be 1.
        The expert and the target take inputs by name or, if they know none of the names, in order.
    pset
        The primitive set of an expert that is a tree, if it is not its run's or the problem's.
    decisions
        The most choices to learn from. All the rows of a table are used.
    budget
        How many trees are compared with the expert. None of them counts as an evaluation. If the
        best strays when it runs a `Problem` alone, a third is spent again, at most twice.
    scale
        Fit a line to each tree's predictions, as `Problem.from_data` does.
    seed
        Decides the situations and the trees.
    """

    fraction = 0.5

    def __init__(
        self,
        expert: Any,
        situations: Any,
        *,
        pset: gp.PrimitiveSetTyped | None = None,
        decisions: int = 400,
        budget: int = 12_000,
        scale: bool = False,
        seed: int = 0,
    ) -> None:
        require_count("decisions", decisions, least=2, most=_MAX_DECISIONS)
        require_count("the seed", seed, least=0)
        check_budget(budget)
        self.decisions, self.budget, self.scale, self.seed = decisions, budget, scale, seed
        self._pset = situations.pset if isinstance(situations, Problem) else None
        run = expert.archive if isinstance(expert, Result) else expert
        pset = pset or (run.pset if isinstance(run, Archive) else None) or self._pset
        if isinstance(pset, list | tuple):
            raise InputError("an expert with ADFs must be compiled: pass gp.compileADF(...)")
        # A run that starts from this imitation takes the expert's direction, and nothing else.
        weights = as_source(run).weights if isinstance(run, Archive) else frozenset()
        self.source = Source(weights=weights, names=None)
        self._learned: dict[tuple[Any, int], list[Result]] = {}
        self._choices: Choices | None = None
        self._watch: Callable[..., tuple[Inputs, Any]] | None = None
        with seeded(seed):
            if not isinstance(situations, Problem):
                self._ask(expert, pset, situations)
            elif situations.watch is None:
                raise InputError("this problem shows no decisions; pass a table of its inputs")
            else:
                self._observe(expert, pset, situations.watch)
        if scale and self._choices:
            raise InputError("scale is for predictions; no choice depends on it")

    def _observe(self, expert: Any, pset: Any, watch: Watch) -> None:
        rng = sample_stream(Stream.SITUATIONS, self.seed, 0)
        self._inputs, seen = watch(expert, pset, rng, None)
        if isinstance(seen, np.ndarray):  # the rule gives a quantity, so these are predictions
            self._rows = seen
            self._answers = asking(expert, pset, self._inputs, chooses=False)(seen)
        else:
            self._watch = partial(watch, expert, pset)
            self._choices = Choices.of(seen, self.decisions, rng)

    def _watched(self, lesson: int, apprentice: Ask) -> Choices:
        assert self._watch is not None
        rng = sample_stream(Stream.SITUATIONS, self.seed, lesson)
        return Choices.of(self._watch(rng, apprentice)[1], max(2, self.decisions // 2), rng)

    def _ask(self, expert: Any, pset: gp.PrimitiveSetTyped | None, situations: Any) -> None:
        is_choice = _is_list_of_tables(situations)
        self._inputs, tables = _read(situations if is_choice else [situations])
        answers = expert if is_choice else [expert]
        if not _is_answers(expert):
            answers = list(map(asking(expert, pset, self._inputs, chooses=is_choice), tables))
            # A function's 0 and 1 are as doubtful as those of given answers.
            if is_choice and callable(expert) and answers[0].dtype != bool and _are_masks(answers):
                answers = list(map(np.logical_not, answers))
        elif len(expert) != len(situations):
            raise InputError(f"there are {len(expert)} answers for {len(situations)} situations")
        elif is_choice and _are_masks(expert):
            answers = [np.logical_not(mask) for mask in expert]
        if is_choice:
            rng = sample_stream(Stream.SITUATIONS, self.seed, 0)
            made = list(map(Decision, tables, map(_scores, answers, tables)))
            shuffled = (made[index] for index in rng.permutation(len(made)))
            self._choices = Choices.of(shuffled, self.decisions, rng)
        else:
            self._rows, self._answers = tables[0], np.asarray(next(iter(answers)))
            if len(self._rows) < 2:
                raise InputError("imitation needs at least 2 rows")

    def learn(
        self, pset: gp.PrimitiveSetTyped | None = None, max_height: int = DEFAULT_HEIGHT
    ) -> Result:
        """Evolve trees of a primitive set, by default the problem's. A second call is free.

        The result's `test_cost` is measured on a fifth of the situations, which no tree sees.
        It is the share of choices or of classes that differ from the expert's, or else the mean
        squared difference.
        """
        if not isinstance(pset := pset or self._pset, gp.PrimitiveSetTyped):
            raise InputError("learn needs the one primitive set that the new trees are to have")
        return replace(self._runs(pset, max_height)[0], old=None, old_test_cost=None, gain=None)

    def _runs(self, pset: gp.PrimitiveSetTyped, max_height: int) -> list[Result]:
        """Return the last run, then the short ones."""
        if self.scale and max_height < 3:
            raise InputError("scale takes two levels for its line, so max_height must be 3 or more")
        if (pset, max_height) not in self._learned:
            count = min(_SHORT_RUNS, int(_SHORT_SHARE * self.budget) // _SHORTEST)
            each = int(_SHORT_SHARE * self.budget) // count if count else 0
            evolve = partial(retrain, max_height=max_height)
            with seeded(self.seed):
                problem = self._problem(pset)
                first = self.seed * _SHORT_RUNS + 1
                short = [evolve(problem, budget=each, seed=first + n) for n in range(count)]
                go_on = partial(evolve, budget=self.budget - count * each, seed=self.seed)
                last = go_on(problem, short)
                last = self._corrected(last, pset, go_on) if self._watch else last
            self._learned[pset, max_height] = [last, *short]
        return self._learned[pset, max_height]

    def _columns(self, pset: gp.PrimitiveSetTyped) -> list[int]:
        return self._inputs.columns_for(pset.arguments, "the target's primitive set")

    def _held_out(self, count: int) -> np.ndarray:
        return np.random.default_rng(self.seed).permutation(count) % _HELD_OUT == 0

    def _problem(self, pset: gp.PrimitiveSetTyped, more: Sequence[Choices] = ()) -> Problem:
        """Return the problem of agreeing with the expert, in its own and in `more` decisions."""
        columns = self._columns(pset)
        if self._choices:
            held = self._held_out(len(self._choices.regret))
            known = reduce(Choices.joined, more, self._choices.take(~held))
            return known.problem(pset, columns, self._choices.take(held))
        X, y, held = self._rows[:, columns], self._answers, self._held_out(len(self._rows))
        problem = Problem.from_data(
            pset, X[~held], y[~held], scale=self.scale, test=(X[held], y[held])
        )
        # Seeds should be varied and made of the target's own symbols, so no constants are fitted.
        return replace(problem, starting_from=None)

    def _corrected(
        self, result: Result, pset: gp.PrimitiveSetTyped, go_on: Callable[..., Result]
    ) -> Result:
        """One wrong habit can lead a tree where the expert never was, and there it only guesses.

        So it is let loose, and if it strays it also learns what the expert would have done there:
        the data set aggregation of Ross, Gordon and Bagnell (2011).
        """
        lessons, tried = list[Choices](), []
        while True:
            lessons.append(self._watched(len(lessons) + 1, asking(result.best, pset, self._inputs)))
            regrets = lessons[-1].regrets(pset, self._columns(pset))([result.best])
            tried.append((regrets.mean(), result))
            strays = np.mean(regrets > 0) > (result.test_cost or 0) + _STRAYING
            if len(lessons) == _LESSONS or not strays:
                return min(tried, key=lambda pair: pair[0])[1]
            result = go_on(self._problem(pset, lessons), result)

    def __call__(self, target: Target, count: int) -> Iterator[gp.PrimitiveTree]:
        """Yield up to `count` trees for `target`: the best of every generation come first."""
        if target.has_parts:
            raise InputError("Imitation evolves single trees, so it cannot seed ADFs")
        pset = target.pset
        runs = self._runs(pset, min(target.max_height, DEFAULT_HEIGHT))
        own = Target(pset, target.type_, max_height=target.max_height - 2 * self.scale)
        trees = good_trees([run.archive.history for run in runs], own, _TREES_READ_PER_SEED * count)
        if self._choices:
            regrets = self._choices.regrets(pset, self._columns(pset))(trees)
            unlike = first_of_each(zip(trees, regrets, strict=True), lambda pair: pair[1].tobytes())
            trees = [tree for tree, _ in unlike]
        finish = self._problem(pset).finish if self.scale else None
        return map(finish or gp.PrimitiveTree, trees[:count])

    def __getstate__(self) -> dict[str, Any]:
        """Return the options and what the expert did. The trees can be learned from those again."""
        own = {"_inputs": tuple(self._inputs), "_choices": self._choices and tuple(self._choices)}
        return PICKLE.header | {"attributes": vars(self) | own | {"_learned": {}}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "format" in state:  # release 0.2.0 pickled the attributes alone
            PICKLE.check_header(state)
            state = state["attributes"]
        choices = state["_choices"] and Choices(*state["_choices"])
        vars(self).update(state, _inputs=Inputs(*state["_inputs"]), _choices=choices, _learned={})


def _is_answers(expert: Any) -> bool:
    is_array = hasattr(expert, "__array__") and not callable(expert)
    return is_array or type(expert) in (list, tuple)


def _is_list_of_tables(situations: Any) -> bool:
    is_list = isinstance(situations, Sequence | np.ndarray) and len(situations) > 0
    return is_list and np.ndim(situations[0]) == 2


def _read(tables: Sequence[Any]) -> tuple[Inputs, list[np.ndarray]]:
    """Return tables as arrays, and what their columns are."""
    headers = {tuple(map(str, getattr(table, "columns", ()))) for table in tables}
    try:
        arrays = [np.asarray(table) for table in tables]
        arrays = [each if each.dtype.kind in "bi" else each.astype(float) for each in arrays]
    except (TypeError, ValueError):
        raise InputError("situations are a Problem, a table of numbers or a list of them") from None
    arrays = [each[:, None] if each.ndim == 1 else each for each in arrays]
    if any(each.ndim != 2 or not each.size for each in arrays):
        raise InputError("a table of situations must have rows, and a column for each input")
    if len(headers) > 1 or len({each.shape[1] for each in arrays}) > 1:
        raise InputError("the tables of situations must all have the same columns")
    width = arrays[0].shape[1]
    return Inputs(headers.pop() or [""] * width, width), arrays


def _are_masks(answers: Any) -> bool:
    """Tell whether answers mark the chosen candidates with True or 1, and are no scores."""
    rows = list(map(np.asarray, answers))
    if not all(row.ndim == 1 and np.isin(row, (0, 1)).all() for row in rows):
        return False
    if all(row.min() == row.max() for row in rows):  # which shows no choice either way
        return False
    if all(row.dtype == bool for row in rows):
        return True
    marks_one, spares_one = (all((row == mark).sum() == 1 for row in rows) for mark in (1, 0))
    if marks_one == spares_one:
        raise InputError(
            "answers of 0 and 1 may mark the chosen candidate, or be scores of which the lowest "
            "wins; give True for the chosen one, or its number"
        )
    return marks_one


def _scores(answer: Any, candidates: np.ndarray) -> np.ndarray:
    """An answer to a choice is a score for each candidate, or the number of the chosen one."""
    if np.ndim(answer):
        return answer
    if answer not in range(len(candidates)):
        raise InputError(f"{answer!r} is not the number of one of {len(candidates)} candidates")
    return np.arange(len(candidates)) != answer
