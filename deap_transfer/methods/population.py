"""Making an initial population from a transfer method."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import islice
from typing import Any

from deap import gp, tools

from deap_transfer.archive.provenance import RANDOM, Origin, SeedReport
from deap_transfer.archive.target import Evaluator, Seed, Target
from deap_transfer.errors import InputError, require_count, require_share, warn
from deap_transfer.methods.base import Method, facts_of, require_method
from deap_transfer.methods.seeds import adopt, seeds_from, unseen
from deap_transfer.trees.grammar import PrimitiveSets
from deap_transfer.trees.randomness import all_seeded

Fallback = Callable[[], Any]
_TRIES = 32  # how many trees `unique` looks at for each that it needs


def init_population(
    container: Callable[[Any], Any],
    method: Method | None,
    pset: PrimitiveSets,
    n: int,
    *,
    fallback: Fallback | Sequence[Fallback] | None = None,
    fraction: float | None = None,
    max_height: int = 17,
    rename: Mapping[str, str] | None = None,
    evaluate: Callable[[Any], Sequence[float]] | None = None,
    evaluate_batch: Evaluator | None = None,
    unique: bool = False,
    on_report: Callable[[SeedReport], object] | None = None,
) -> list[Any]:
    """Return `n` new individuals: first the transferred ones, then random ones.

    Parameters
    ----------
    container
        The individual's class, such as ``creator.Individual``.
    method
        A transfer method, such as ``Auto(archive)``. None transfers nothing.
    pset
        The primitive set of the new run, or a list of them for ADF individuals.
    n
        The size of the population.
    fallback
        Returns a random tree, like ``toolbox.expr``; a list of such functions for ADFs.
        It also makes up any shortfall of the method. The default is ramped half-and-half
        with heights 1 to 4.
    fraction
        The share to take from the method. The default is the method's own: mostly 0.5.
    max_height
        No tree is taller than this. A leaf has height 0.
    rename
        Maps a name in the source to a name in `pset`, or a terminal to an expression, as in
        ``{"celsius": "(fahrenheit - 32) / 1.8"}``.
    evaluate
        Scores one individual, like ``toolbox.evaluate``. `Auto` does better with it, and
        `Screened` and `ContribSub` need it.
    evaluate_batch
        Scores a list of individuals in one call, in place of `evaluate`.
    unique
        Leave out duplicates, for as long as other trees can be found.
    on_report
        Is called with a `SeedReport` of where each individual came from: try ``print``. With an
        evaluator, the report has scores too, at `n` evaluations unless the method is `Auto`.

    Returns
    -------
    list
        Individuals that share no state and have no fitness yet.
    """
    if getattr(container, "func", None) in (tools.initIterate, tools.initCycle):
        raise InputError("give the class, such as creator.Individual, not toolbox.individual")
    require_count("n", n, least=0)
    if method is not None:
        require_method(method)
    share = getattr(method, "fraction", 0.5) if fraction is None else fraction
    require_share("fraction", share)
    target = Target(pset, max_height=max_height, rename=rename)
    names = facts_of(method).symbol_names
    if unknown := [old for old in target.rename if names and names.isdisjoint((old, repr(old)))]:
        warn(f"rename does nothing for {', '.join(unknown)}: the source has no such symbol")
    if on_report is not None:
        target.log.origins = {}
    builder = _Builder(container, target, fallback)
    if evaluate_batch is not None:
        builder.set_evaluator(evaluate_batch)
    elif evaluate is not None:
        builder.set_evaluator(lambda individuals: list(map(evaluate, individuals)))

    seen: set[Hashable] | None = set() if unique else None
    count = 0 if method is None else round(share * n)
    seeds = _transfer(method, target, count, seen) if method is not None and count else []
    transferred = len(seeds)
    target.report()
    if count and not seeds and not target.log.stood_aside:
        warn(
            "the method found no tree of the right type within "
            f"max_height={max_height}, so the whole population is random"
        )

    if seen is not None:
        missing = n - len(seeds)
        tries = (builder.random_seed() for _ in range(_TRIES * missing))
        seeds += islice(unseen(tries, target, seen), missing)
        if len(seeds) < n:
            warn(f"only {len(seeds)} distinct trees were found, so the rest are repeats")
    seeds += [builder.random_seed() for _ in range(n - len(seeds))]
    if on_report is not None:
        on_report(_report(method, target, seeds, transferred))
    return [builder.individual(seed) for seed in seeds]


def _report(
    method: Method | None, target: Target, seeds: list[Seed], transferred: int
) -> SeedReport:
    log, known = target.log, target.log.origins or {}
    uncredited = Origin(getattr(method, "__name__", type(method).__name__))
    origins = [known.get(target.key(seed), uncredited) for seed in seeds[:transferred]]
    origins += [RANDOM] * (len(seeds) - transferred)
    evaluations = log.evaluations
    if target.evaluate is not None and not log.scores:
        with all_seeded(0):  # asking for a report must not change the run
            log.scores += zip(origins, target.fitness_of(seeds), strict=True)
    return SeedReport(
        origins=tuple(origins),
        scores=tuple(log.scores),
        weights=target.weights,
        repaired=len(log.repaired),
        dropped=len(log.dropped),
        lost=tuple(target._all_lost()),
        evaluations=evaluations,
        stood_aside=log.stood_aside,
    )


def _transfer(method: Method, target: Target, count: int, seen: set[Hashable] | None) -> list[Seed]:
    """Take `count` of a method's trees. Given `seen`, ask for more until enough are distinct."""
    if seen is None:
        return list(seeds_from(method, target, count))
    seeds: list[Seed] = []
    asked = count
    while asked <= _TRIES * count:
        offered = list(seeds_from(method, target, asked))
        seeds += islice(unseen(offered, target, seen), count - len(seeds))
        if len(seeds) == count or len(offered) < asked:
            break
        asked *= 2
    return seeds


class _Builder:
    """Makes random trees, and wraps trees in the user's classes."""

    def __init__(
        self,
        container: Callable[[Any], Any],
        target: Target,
        fallback: Fallback | Sequence[Fallback] | None,
    ) -> None:
        self._container, self._target = container, target
        if fallback is None:
            fallback = [part.grow for part in target.parts]
        self._fallbacks = list(fallback) if isinstance(fallback, Sequence) else [fallback]
        if len(self._fallbacks) != len(target.parts) or not all(map(callable, self._fallbacks)):
            raise InputError(
                "fallback must be a function like toolbox.expr, "
                "or a list with one for each primitive set"
            )
        self._classes = [_tree_class(make()) for make in self._fallbacks if target.has_parts]
        # Random trees are already in the target's names, and say nothing of what was lost.
        self._plain = [Target(part.pset, max_height=part.max_height) for part in target.parts]

    def random_seed(self) -> Seed:
        pairs = zip(self._fallbacks, self._plain, strict=True)
        return self._target.join([adopt(make(), part) for make, part in pairs])

    def individual(self, seed: Seed) -> Any:
        if self._target.has_parts:
            seed = [wrap(tree) for wrap, tree in zip(self._classes, seed, strict=True)]
        return self._target._checked(self._container(seed))

    def set_evaluator(self, evaluate: Evaluator) -> None:
        """Give the target an evaluator of bare trees, and the weights that go with it."""
        self._target.evaluate = lambda seeds: evaluate([self.individual(seed) for seed in seeds])
        fitness = getattr(self._container([]), "fitness", None)
        if fitness is not None:
            self._target.weights = tuple(fitness.weights)


def _tree_class(example: Any) -> Callable[[Any], Any]:
    return type(example) if isinstance(example, gp.PrimitiveTree) else gp.PrimitiveTree
