"""A user's simulator as a problem: its seeds, its threads, and what it shows of its rules."""

from __future__ import annotations

import copy
import inspect
import math
import pickle
import sys
import threading
import time
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import chain, count, product
from numbers import Number
from typing import Any

import numpy as np
from deap import gp

from deap_transfer.compiling.call_log import CallLog
from deap_transfer.compiling.rule import Rule, compile
from deap_transfer.compiling.tracing import InPython
from deap_transfer.errors import InputError
from deap_transfer.racing.situations import RIVALS, Situations
from deap_transfer.search.experts import Ask, Decision, Inputs, Seen, asking, ranks
from deap_transfer.search.tables.primitive_sets import predictor_for
from deap_transfer.trees.grammar import PrimitiveSets, Trees, as_sets, grammar_of, trees_of
from deap_transfer.trees.randomness import generators_of, reseed, seeded

MAX_TEST_SEEDS = 2**20  # test seeds count from 0, and training seeds lie above this
_DECISIONS = 48  # in the situations of a rule, each of `RIVALS` rows
_WORTH_A_THREAD = 2e-4  # seconds; in a shorter simulation, threads mostly wait for Python's lock
_PROBE_SEED = MAX_TEST_SEEDS
_SECOND_TRIES = 4
_OF_A_BAD_RULE = (ArithmeticError, ValueError)  # such as an overflow, or int(NaN)


def training_seeds(rng: np.random.Generator | int, count: int) -> list[int]:
    """Draw a seed for each sample. A worker process is given that seed in place of `rng`."""
    return [rng] if isinstance(rng, int) else rng.integers(MAX_TEST_SEEDS, 2**31, count).tolist()


class Simulator:
    """Calls ``simulate(*rules, seed)``, with every global generator seeded by that seed."""

    def __init__(
        self, psets: PrimitiveSets, simulate: Callable[..., float], maximise: bool = False
    ) -> None:
        self._maximise = maximise
        self._psets, self._simulate, self._sets = psets, simulate, as_sets(psets)
        try:
            inspect.signature(simulate).bind(*self._sets, 0)
        except TypeError as error:
            raise InputError(
                f"simulate must take {len(self._sets)} rule(s) and then a seed ({error}); "
                "fix any other arguments by name, with functools.partial"
            ) from None
        if any(
            o.node.name not in s.context
            for s in self._sets
            for o in grammar_of(s).options
            if o.args
        ):
            raise InputError("a rule with ADFs needs gp.compileADF; use Problem.from_evaluator")
        self.is_compiled = _is_numba_on_plain_data(simulate)
        self._has_run, self._seconds, self._of_thread = False, 0.0, threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return Simulator, (self._psets, self._simulate, self._maximise)

    def costs(self, individuals: Trees, rng: Any, count: int, threads: int | None = None) -> Any:
        """Return ``costs[individual, sample]``, with one seed for each sample."""
        costs = self._costs_on(individuals, training_seeds(rng, count), threads)
        if not self._has_run and not isinstance(rng, int):
            self._require_a_success(individuals[:_SECOND_TRIES])
        return costs

    def _require_a_success(self, individuals: Trees) -> None:
        """If nothing runs on other seeds either, the simulator is at fault and not the rules."""
        error: Exception = InputError("simulate has returned nothing but NaN")
        for seed, individual in enumerate([*individuals] * 2, start=_PROBE_SEED):
            try:
                with seeded(0, self._generators):
                    self._run(list(map(compile, trees_of(individual), self._sets)), seed)
            except _OF_A_BAD_RULE as raised:
                error = raised
            if self._has_run:
                return
        raise error

    def test_costs(self, seeds: int, individuals: Trees) -> np.ndarray:
        """Return each individual's mean cost on the seeds from 0 to ``seeds - 1``."""
        return self._costs_on(individuals, range(seeds), None).mean(axis=1)

    def _costs_on(self, individuals: Trees, seeds: Sequence[int], threads: int | None) -> Any:
        rules = [list(map(compile, trees_of(each), self._sets)) for each in individuals]
        costs = np.empty((len(rules), len(seeds)))

        def work(first: int, end: int, first_seed: int, end_seed: int) -> None:
            for row, column in product(range(first, end), range(first_seed, end_seed)):
                costs[row, column] = self._cost(rules[row], seeds[column])

        if self.is_compiled and self._seconds > _WORTH_A_THREAD:
            from deap_transfer.kernel import in_threads

            # Preparing a rule may need the lock in `seeded`, which this thread holds.
            for rule in chain(*rules):
                rule._native  # noqa: B018
            in_threads(work, len(rules), len(seeds), threads, is_slow=True)
        else:
            with seeded(0, self._generators):
                work(0, len(rules), 0, len(seeds))
        return costs

    @cached_property
    def _generators(self) -> list[Any]:
        return generators_of(self._simulate)

    def _cost(self, rules: Sequence[Any], seed: int) -> float:
        try:
            return self._run(rules, seed) * (-1 if self._maximise else 1)
        except InputError:
            raise
        except _OF_A_BAD_RULE:
            return math.inf

    def _run(self, rules: Sequence[Any], seed: int) -> float:
        if "numba" in sys.modules:  # even a Python simulator may call a compiled one
            from deap_transfer.kernel.threads import seed_generators

            seed_generators(seed)
        started = time.perf_counter()
        if self.is_compiled:
            cost = self._run_compiled(rules, seed)
        else:
            reseed(seed, self._generators)
            cost = self._simulate(*rules, seed)
        if not isinstance(cost, float) and (cost is None or np.size(cost) != 1):
            raise InputError(f"simulate must return one cost, not {cost!r:.60}")
        cost = float(cost if isinstance(cost, float) else np.ravel(cost)[0])
        self._has_run = self._has_run or not math.isnan(cost)
        self._seconds = time.perf_counter() - started
        return cost

    def _run_compiled(self, rules: Sequence[Any], seed: int) -> Any:
        """Each thread copies the fixed arguments, until a simulation has left them alone."""
        simulate, given = self._compiled
        kept = getattr(self._of_thread, "arguments", None)
        before, after = arguments = kept or copy.deepcopy(given)
        cost = simulate(*before, *rules, seed, *after)
        if kept is None and pickle.dumps(arguments) == pickle.dumps(given):
            self._of_thread.arguments = arguments
        return cost

    @cached_property
    def _compiled(self) -> tuple[Any, Any]:
        """The simulator without Python's lock, and its arguments around the rules and seed."""
        from deap_transfer.kernel.threads import without_lock

        given = partial(self._simulate)
        places = range(len(given.args), len(given.args) + len(self._sets) + 1)
        bound = inspect.signature(given.func).bind(*given.args, *places, **given.keywords)
        bound.apply_defaults()
        values = tuple(bound.arguments.values())
        return without_lock(given.func), (values[: places.start], values[places.stop :])

    def _logged(self, individual: Any, seed: int) -> list[np.ndarray]:
        """Simulate once, and return each rule's ``arguments[call, argument]``."""
        logs = [CallLog(pset.arguments) for pset in self._sets]
        self._tried(list(map(Rule, trees_of(individual), self._sets, logs)), seed)
        return [log.arguments() for log in logs]

    def _tried(self, rules: Sequence[Any], seed: int) -> float:
        try:
            with seeded(0, self._generators):
                return self._run(rules, seed)
        except InputError:
            raise
        except Exception:  # an altered rule may give what the simulator cannot use, such as a float
            return math.nan

    @cached_property
    def _predictors(self) -> list[Any]:
        """What runs each set's trees on rows of numbers, or nothing if one is not about numbers."""
        try:
            return (
                list(map(predictor_for, self._sets)) if all(s.arguments for s in self._sets) else []
            )
        except InputError:
            return []

    @property
    def behaviour_cost(self) -> int:
        """The most simulations that `situations` takes."""
        return 2 + 3 * len(self._sets)

    @cached_property
    def _ranks(self) -> list[bool]:
        """Tell for each rule whether only the order of its values counts.

        It does if ``2 * rule + c`` and ``rule / 2 - c`` cost what the rule does. The rule tried is
        a bare argument, since a larger tree's near ties would be changed by rounding.
        """
        with seeded(0):
            trees = [gp.PrimitiveTree(grammar_of(s).grow(s.ret, 0)) for s in self._sets]
        rules, found = list(map(Rule, trees, self._sets)), []
        for slot, (pset, log) in enumerate(
            zip(self._sets, self._logged(trees, _PROBE_SEED), strict=True)
        ):
            usable = [i for i, type_ in enumerate(pset.ins) if type_ is pset.ret is not bool]
            if not usable or not len(log):
                found.append(False)
                continue
            column = max(usable, key=lambda index: len(np.unique(log[:, index])))
            shift = 1 + 2 * np.abs(np.nan_to_num(log[:, column])).mean()
            costs = []
            for line in ((1.0, 0.0), (2.0, shift), (0.5, -shift)):
                rule = Rule(pset.arguments[column], pset, CallLog(pset.arguments, *line))
                costs.append(self._tried([*rules[:slot], rule, *rules[slot + 1 :]], _PROBE_SEED))
            found.append(costs[0] == costs[1] == costs[2])
        return found

    def situations(self, individual: Any, rng: np.random.Generator) -> list[Situations]:
        """Simulate an individual once, and return for each rule some arguments that it was given.

        There are none unless every rule is called, and with numbers.
        """
        if not self._predictors:
            return []
        logs = self._logged(individual, *training_seeds(rng, 1))
        if min(map(len, logs)) < RIVALS:
            return []
        parts = zip(self._predictors, logs, self._ranks, trees_of(individual), strict=True)
        return [
            Situations(predictor.predictions, _drawn(log, ranks, rng).T.copy(), ranks, list(tree))
            for predictor, log, ranks, tree in parts
        ]

    def watch(
        self, expert: Any, pset: Any, rng: np.random.Generator, apprentice: Ask | None
    ) -> Seen:
        """Simulate as the apprentice or else the expert would, for `Imitation`.

        Return the decisions of a rule that ranks, or the rows of one that gives a quantity.
        """
        [own], [is_ranking] = self._sets, self._ranks
        inputs = Inputs(own.arguments, len(own.arguments))
        ask = asking(expert, pset, inputs, chooses=is_ranking)
        driver = gp.PrimitiveSet("driver", inputs.usual)
        decide = InPython(lambda *row: (apprentice or ask)(np.array([row], float)).item())
        driver.addPrimitive(decide, inputs.usual, "decide")

        def rows() -> np.ndarray:
            text, calls = f"decide({', '.join(driver.arguments)})", CallLog(driver.arguments)
            with seeded(0, self._generators):
                self._run([Rule(text, driver, calls)], *training_seeds(rng, 1))
            if len(log := calls.arguments()) < RIVALS:
                raise InputError("the simulator hardly calls its rule on numbers")
            return _drawn(log, is_ranking, rng)

        if not is_ranking:
            return inputs, np.vstack([rows() for _ in range(3)])
        groups = (group for _ in count() for group in np.split(rows(), _DECISIONS))
        return inputs, (Decision(group, ranks(ask(group))) for group in groups)


def _drawn(log: np.ndarray, is_ranking: bool, rng: np.random.Generator) -> np.ndarray:
    """Draw rows of a log: runs of successive calls for a rule that ranks, or else single ones."""
    if not is_ranking:
        return log[rng.integers(len(log), size=_DECISIONS * RIVALS)]
    starts = rng.integers(len(log) - RIVALS + 1, size=_DECISIONS)
    return log[np.add.outer(starts, range(RIVALS)).ravel()]


def _is_numba_on_plain_data(simulate: Callable[..., float]) -> bool:
    """Tell whether threads can share a simulator, each with a copy of its fixed arguments."""
    given = partial(simulate)
    plain = Number | np.generic | np.ndarray | str | tuple | None
    options = getattr(given.func, "targetoptions", {})
    is_numba = options.get("nopython", False) and not options.get("parallel")  # has its own threads
    return is_numba and all(isinstance(x, plain) for x in (*given.args, *given.keywords.values()))
