"""What training needs to know about a problem."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from deap import gp

from deap_transfer.errors import InputError, require_count
from deap_transfer.racing.situations import Situations, behaviour_in
from deap_transfer.search import pruning
from deap_transfer.search.experts import Watch
from deap_transfer.search.individuals import MultiTree
from deap_transfer.search.result import Conclusion
from deap_transfer.search.simulator import MAX_TEST_SEEDS, Simulator
from deap_transfer.search.streams import Stream, sample_stream
from deap_transfer.search.tables.data import Dataset, Rows, require_validation_share
from deap_transfer.search.tables.refitting import Refitting
from deap_transfer.trees.grammar import PrimitiveSets, Trees, as_sets, trees_of
from deap_transfer.trees.limits import Limits

Evaluate = Callable[[gp.PrimitiveTree], Sequence[float]]
Costs = Callable[[Trees, np.random.Generator, int], np.ndarray]
CaseCosts = Callable[[Trees], np.ndarray]
Observe = Callable[[Any, np.random.Generator], Sequence[Situations]]
HoldOut = Callable[[np.random.Generator], tuple["Problem", CaseCosts]]


class Start(NamedTuple):
    """What `retrain` starts from: the problem, the source's best trees, and its seed.

    The `given_limits` are the caller's on the result.
    """

    problem: Problem
    old_trees: Trees
    seed: int
    given_limits: Limits


@dataclass(frozen=True)
class Problem:
    """A GP problem whose trees are scored on samples. Lower costs are better.

    Attributes
    ----------
    pset
        The primitive set. With a list of them an individual is a list of trees, one for each, and
        that list stands wherever a tree is named below.
    costs
        ``costs(trees, rng, count)`` draws `count` samples with the NumPy generator `rng` and
        returns every tree's cost on each, as an array ``[tree, sample]``.
    test_costs
        ``test_costs(trees)`` returns each tree's mean cost on a fixed test set that `costs` never
        draws. It is only reported: nothing is chosen by it.
    noisy
        False if a tree costs the same on every sample. It is then scored only once in a run.
        None leaves it to a run to find out.
    behaviour
        ``behaviour(trees)`` cheaply describes what each tree does, as a row of numbers: its choices
        in some fixed situations, say. `retrain` never scores two trees with equal rows, and
        `prune` needs it.
    behaviour_cost
        The evaluations that it took to find those situations. They count against a budget.
    negated
        Whether the costs are a fitness negated. None leaves it to a run to find out.
    baselines
        Fixed rules by name, trees or not. Each function returns the rule's mean test cost.
    hold_out
        For an exact problem, ``hold_out(rng)`` returns the problem that `retrain` searches on, and
        a function that gives ``costs[tree, case]`` on validation cases that it leaves out.
    finish
        ``finish(tree)`` returns the tree with whatever `costs` fits to it written in, such as a
        linear scaling. A result's trees are finished.
    typed_pset
        The symbols of `pset` with types, such as physical dimensions. If all of its sources were
        evolved with those types, `retrain` keeps to them too.
    watch
        For `Imitation`, ``watch(expert, pset, rng, apprentice)`` yields the problem's decisions
        with an expert's scores. The apprentice's choice is carried out, or else the expert's.
    starting_from
        ``starting_from(start)`` returns the problem that `retrain` searches on, given its `Start`.
    refine
        ``refine(leaders, generation)`` returns trees that `retrain` is to score before its own.
    conclude
        ``conclude(trees)`` chooses a `Conclusion` from the last generation of `retrain`.
    wraps_evaluator
        Whether `costs` calls a DEAP evaluator, which draws from the global generators if at all.
    takes_seeds, in_threads, observe, situations
        These are set by `from_simulator`.
    """

    pset: Any
    costs: Costs
    test_costs: Callable[[Trees], np.ndarray] | None = None
    _: KW_ONLY
    noisy: bool | None = True
    behaviour: Callable[[Trees], np.ndarray] | None = None
    behaviour_cost: int = 0
    negated: bool | None = False
    baselines: Mapping[str, Callable[[], float]] = field(default_factory=dict, compare=False)
    hold_out: HoldOut | None = None
    finish: Callable[[gp.PrimitiveTree], gp.PrimitiveTree] | None = None
    typed_pset: gp.PrimitiveSetTyped | None = None
    watch: Watch | None = None
    starting_from: Callable[[Start], Problem] | None = None
    refine: Callable[[Trees, int], Trees] | None = None
    conclude: Callable[[Trees], Conclusion] | None = None
    wraps_evaluator: bool = field(default=False, repr=False)
    # A sample is a seed, which `costs` also takes in place of the generator.
    takes_seeds: bool = field(default=False, repr=False)
    # `costs` with a keyword ``threads``, which then stands in for worker processes.
    in_threads: Callable[..., np.ndarray] | None = field(default=None, repr=False)
    # ``observe(individual, rng)`` returns the `situations` of each tree in one simulation.
    observe: Observe | None = field(default=None, repr=False)
    situations: Sequence[Situations] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        as_sets(self.pset)

    @classmethod
    def from_simulator(
        cls,
        pset: PrimitiveSets,
        simulate: Callable[..., float],
        *,
        test_seeds: int = 30,
        maximise: bool | None = None,
    ) -> Problem:
        """Make a problem of ``simulate(rule, seed)``, which returns a cost.

        With a list of primitive sets it gets a rule for each, and then the seed. Rules are made by
        `compile`, so the simulator may be a Numba function. That runs on all cores, or in as many
        threads as a run has ``workers``. For a Python function, ``workers`` are processes.

        Rivals are simulated with the same seeds. `retrain` logs the arguments that the old rules
        get in one simulation, and tells by them what any tree does. A simulation that raises an
        arithmetic error or a `ValueError` costs infinity, unless none has ever succeeded.

        Parameters
        ----------
        test_seeds
            The test takes the seeds from 0 up to this number. Training never uses one below 2**20.
        maximise
            Whether it returns a score, for which higher is better. Costs are then the score
            negated. After a source that maximised, this must be given.
        """
        require_count("test_seeds", test_seeds, least=0, most=MAX_TEST_SEEDS)
        simulator = Simulator(pset, simulate, bool(maximise))
        return cls(
            pset,
            simulator.costs,
            partial(simulator.test_costs, test_seeds) if test_seeds else None,
            watch=simulator.watch if len(as_sets(pset)) == 1 else None,
            negated=maximise,
            takes_seeds=True,
            in_threads=simulator.costs if simulator.is_compiled else None,
            observe=simulator.situations,
            behaviour_cost=simulator.behaviour_cost,
        )

    @classmethod
    def from_evaluator(
        cls,
        pset: PrimitiveSets,
        evaluate: Evaluate,
        *,
        maximise: bool | None = None,
        noisy: bool | None = None,
        test: Evaluate | None = None,
        validate: Evaluate | None = None,
    ) -> Problem:
        """Make a problem of a DEAP evaluator with one objective, such as ``toolbox.evaluate``.

        Parameters
        ----------
        maximise
            Whether a higher fitness is better. Costs are then the fitness negated. By default a
            run does as its toolbox's individuals or its source do, and otherwise minimises.
        noisy
            Whether the evaluator is random. Each call is then one sample. By default a run finds
            out, by scoring a few trees twice.
        test
            An evaluator on held-out data, which is only reported.
        validate
            Returns a tree's fitness on each of several cases that `evaluate` does not use.
            `retrain` chooses its result by them. A noisy problem needs none.
        """
        if noisy and validate:
            raise InputError("a noisy problem is validated on new samples, so it takes no validate")
        costs, test_costs = partial(_sampled_costs, evaluate, noisy), test and partial(_costs, test)
        problem = cls(pset, costs, test_costs, noisy=noisy, negated=None, wraps_evaluator=True)
        if validate is not None:
            problem = replace(
                problem, hold_out=partial(_with_cases, problem, partial(_cases, validate))
            )
        return problem if maximise is None else problem.directed([1.0 if maximise else -1.0])

    @classmethod
    def from_data(
        cls,
        pset: gp.PrimitiveSetTyped,
        X: Any,
        y: Any,
        *,
        metric: str | None = None,
        scale: bool = False,
        validation: float | tuple[Any, Any] = 0,
        test: tuple[Any, Any] | None = None,
        weights: Any = None,
    ) -> Problem:
        """Make a problem of predicting `y` from `X`: a regression, or one of two classes.

        Trees are run on whole columns, and give what `gp.compile` gives row by row. A tree that
        raises an arithmetic error or returns NaN on some row costs infinity.

        `retrain` also fits constants and edits trees by least squares, if the set can add and
        multiply. It ranks trees by their error, raised for all that they add to the old tree.

        Parameters
        ----------
        X
            An array or a DataFrame, with a column for each argument of `pset`. A DataFrame's
            columns are matched by name, whatever the case and spaces, or taken in order if no name
            matches. Those of `validation` and `test` are matched with the headings of `X`.
        y
            Numbers, or two labels. A tree predicts the label that its value is nearer to. Labels
            that are text, and those of a set that returns `bool`, count as 0 and 1 in sorted order.
        metric
            ``"mse"``, ``"mae"`` or ``"error_rate"``. The default is the last if `y` has just two
            values, and else the first.
        scale
            Have `train` score each tree after the linear scaling that fits it best. The line is
            written into the result's trees, which takes two levels and four nodes of any limits
            that you give. `retrain` fits a line wherever the rows call for one, with or without it.
        validation
            A share of the rows for `retrain` to hold out, or other rows as ``(X, y)``. It measures
            its gain on them, and keeps the old tree unless the new one does better there. It needs
            none, and `train` uses all the rows.
        test
            Held-out ``(X, y)``, which is only reported.
        weights
            How much each row's error counts. Only their ratios matter.
        """
        data = Dataset(pset, X, y, metric, scale, weights)
        test_costs = (
            None if test is None else partial(data.test_costs, data.read_pair("test", test))
        )
        held_out: Rows | float | None = None
        if not isinstance(validation, Real):
            held_out = data.read_pair("validation", validation)
        elif require_validation_share(float(validation), len(data.rows.y)):
            held_out = float(validation)
        return cls(
            pset,
            data.costs,
            test_costs,
            noisy=False,
            behaviour=data.behaviour,
            finish=data.finish if scale else None,
            starting_from=partial(_refitting, data, held_out),
        )

    def directed(self, weights: Collection[float]) -> Problem:
        """Return the problem with a direction: its own, or else that of some fitness weights."""
        if self.negated is not None:
            return self
        if self.takes_seeds and any(weight > 0 for weight in weights):
            raise InputError(
                "the source run or the toolbox maximises; say whether simulate returns a score or "
                "a cost, with from_simulator(..., maximise=True) or maximise=False"
            )
        if len({weight > 0 for weight in weights}) > 1:
            raise InputError(
                "of the source runs and the toolbox, one maximises and another minimises; say "
                "which this run does, with from_evaluator(..., maximise=True) or maximise=False"
            )
        if not any(weight > 0 for weight in weights):
            return replace(self, negated=False)
        return replace(
            self,
            costs=partial(_negated, self.costs),
            test_costs=self.test_costs and partial(_negated, self.test_costs),
            hold_out=self.hold_out and partial(_negated_hold_out, self.hold_out),
            negated=True,
        )

    def observing(self, individual: Any, seed: int) -> Problem:
        """Return the problem with the behaviour of the situations that an individual meets."""
        rng = sample_stream(Stream.SITUATIONS, seed)
        if self.observe is None or not (situations := self.observe(individual, rng)):
            return replace(self, observe=None)
        behaviour = partial(_behaviour, situations)
        return replace(self, observe=None, situations=situations, behaviour=behaviour)

    def prune(self, tree: Any, *, budget: float = math.inf, seed: int = 0) -> Any:
        """Return a tree without the branches that change nothing that it does.

        A cut is kept if `behaviour` stays the same, and so does the cost on each of 24 training
        samples, which `seed` decides. At most `budget` evaluations are spent. Without a
        `behaviour`, the tree is returned whole.
        """
        if self.observe is not None:
            return self.observing(tree, seed).prune(tree, budget=budget, seed=seed)
        has_parts, sets = isinstance(self.pset, list | tuple), as_sets(self.pset)
        trees = list(map(gp.PrimitiveTree, tree if has_parts else [tree]))

        def check(count: int, candidates: Trees) -> np.ndarray:
            return self.costs(candidates, sample_stream(Stream.PRUNING, seed, count), count)

        def in_place(slot: int, measure: Any, cuts: Trees) -> np.ndarray:
            if not has_parts:
                return measure(cuts)
            return measure([MultiTree([*trees[:slot], cut, *trees[slot + 1 :]]) for cut in cuts])

        counts = (1,) if self.noisy is False else pruning.SAMPLES
        for slot, pset in enumerate(sets if self.behaviour else []):
            checks = [(partial(in_place, slot, partial(check, n)), n) for n in counts]
            behaviour = partial(in_place, slot, self.behaviour)
            trees[slot] = pruning.prune(
                trees[slot], pset.ret, behaviour, checks, budget / len(sets)
            )
        return MultiTree(trees) if has_parts else trees[0]


# These are functions of the module, not closures, so that a process pool can pickle a problem.


def _behaviour(situations: Sequence[Situations], individuals: Trees) -> np.ndarray:
    return behaviour_in(situations, list(map(trees_of, individuals)))


def _cases(evaluate: Evaluate, trees: Trees) -> np.ndarray:
    return np.array([np.ravel(evaluate(tree)) for tree in trees], float)


def _costs(evaluate: Evaluate, trees: Trees) -> np.ndarray:
    values = [np.ravel(evaluate(tree)) for tree in trees]
    if wrong := [len(each) for each in values if len(each) != 1]:
        raise InputError(f"the evaluator must return one objective, not {wrong[0]}")
    return np.array([float(each[0]) for each in values])


def _sampled_costs(
    evaluate: Evaluate, noisy: bool | None, trees: Trees, rng: Any, count: int
) -> np.ndarray:
    calls = 1 if noisy is False else count
    costs = _costs(evaluate, [tree for tree in trees for _ in range(calls)])
    return np.broadcast_to(costs.reshape(len(trees), calls), (len(trees), count))


def _negated(costs: Callable[..., np.ndarray], *arguments: Any) -> np.ndarray:
    return np.negative(costs(*arguments))


def _negated_hold_out(hold_out: HoldOut, rng: np.random.Generator) -> tuple[Problem, CaseCosts]:
    searched, cases = hold_out(rng)
    return searched.directed([1.0]), partial(_negated, cases)


def _with_cases(problem: Problem, cases: CaseCosts, rng: Any) -> tuple[Problem, CaseCosts]:
    return problem, cases


def _refitting(data: Dataset, held_out: Rows | float | None, start: Start) -> Problem:
    if isinstance(held_out, float):
        data, held_out = data.split(held_out, sample_stream(Stream.VALIDATION, start.seed))
    steps = Refitting(data, held_out, start.old_trees, start.given_limits, start.seed)
    bare = replace(start.problem, behaviour=None, finish=None, starting_from=None)
    return replace(
        bare, costs=steps.description.costs, refine=steps.refine, conclude=steps.conclude
    )


def require_problem(problem: object) -> None:
    if not isinstance(problem, Problem):
        raise InputError(
            f"expected a Problem, not a {type(problem).__name__}; "
            "Problem.from_evaluator(pset, toolbox.evaluate) makes one"
        )
