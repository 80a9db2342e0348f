"""Evolving scoring trees with the same loop and transfer methods as any other problem."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from inspect import signature
from typing import Any

import numpy as np

from deap_transfer.archive import Target
from deap_transfer.binpacking.classic import BestFit, FirstFit, SumOfSquares
from deap_transfer.binpacking.decisions import watch
from deap_transfer.binpacking.items import MAX_ITEMS, Distribution
from deap_transfer.binpacking.packer import Policy, check_max_open, pack
from deap_transfer.binpacking.pretrained import Pretrained
from deap_transfer.binpacking.scoring import DEFAULT_TERMINALS, TERMINALS, count_bins, primitive_set
from deap_transfer.binpacking.sources import sizes_of
from deap_transfer.errors import require_count
from deap_transfer.io.headers import Meanings
from deap_transfer.methods.sources import Source, as_source
from deap_transfer.search import training
from deap_transfer.search.problem import Problem, Trees
from deap_transfer.search.settings import Settings
from deap_transfer.search.streams import Stream, sample_stream

RULES: dict[str, Callable[[], Policy]] = {
    "first-fit": FirstFit,
    "best-fit": BestFit,
    "sum-of-squares": SumOfSquares,
    "pretrained": Pretrained,
}
SETTINGS = Settings(
    population=256, generations=30, elites=5, tournament_size=4, max_height=6, samples=20
)
# A tree that counts the items seen could learn when a stream ends. If it is not to be told that,
# its training streams take turns to be this many times shorter.
_SHORTENINGS = (1, 8, 2, 4)


def problem(
    distribution: Distribution | str,
    *,
    items: int = 1_000,
    test_items: int | None = None,
    test_samples: int = 50,
    capacity: float | None = None,
    layout: str | None = None,
    column: Meanings = None,
    max_open: int | None = None,
    count_known: bool = False,
    extended: bool = False,
    threads: int | None = None,
) -> Problem:
    """Return the problem of finding a scoring tree for streams of one distribution.

    A sample is a stream. Its cost is the bins used beyond ``ceil(total size / capacity)``, in
    per cent of that number.

    Parameters
    ----------
    distribution
        A `Distribution`, text such as ``"ubp:20,5,10"`` or ``"weibull:100,45,3"``, or the name of
        a file whose items are drawn from.
    capacity, layout, column
        For a file, as in `read_instances`.
    items
        The length of a stream. Short streams favour trees that keep few bins open, so train on
        the length that you will pack. With the extended primitive set and no `count_known`,
        some training streams are down to an eighth as long, since a day may end early.
    test_items, test_samples
        The length, by default `items`, and the number of the test streams.
    max_open, count_known
        As in `pack`. Either brings in the extended primitive set.
    extended
        Whether to use the extended primitive set anyway, as trees from `library` need.
    threads
        By default, all cores. The result does not depend on it.
    """
    source, _ = sizes_of(distribution, capacity, layout, column)
    check_max_open(max_open)
    test_length = items if test_items is None else test_items
    require_count("items", items, most=MAX_ITEMS)
    require_count("test_items", test_length, most=MAX_ITEMS)
    require_count("test_samples", test_samples, most=MAX_ITEMS // test_length)

    def excess(trees: Trees, rng: np.random.Generator, count: int, length: int) -> np.ndarray:
        streams = source.sample(count * length, rng).reshape(count, length)
        used = count_bins(trees, streams, source.capacity, max_open, count_known, threads)
        bound = -(-streams.sum(axis=1) // source.capacity)
        return 100 * (used - bound) / bound

    def of_any_length(trees: Trees, rng: np.random.Generator, count: int) -> np.ndarray:
        costs, turns = np.empty((len(trees), count)), len(_SHORTENINGS)
        for turn, times in enumerate(_SHORTENINGS[:count]):
            streams = len(range(turn, count, turns))
            costs[:, turn::turns] = excess(trees, rng, streams, max(items // times, 1))
        return costs

    def test_costs(trees: Trees) -> np.ndarray:
        return excess(trees, sample_stream(Stream.TEST), test_samples, test_length).mean(axis=1)

    def baseline(rule: Callable[[], Policy]) -> float:
        streams = source.sample(test_samples * test_length, sample_stream(Stream.TEST))
        packed = partial(pack, policy=rule(), max_open=max_open, count_known=count_known)
        rows = streams.reshape(test_samples, test_length)
        return 100 * float(np.mean([packed(row, source.capacity).excess for row in rows]))

    baselines = {name: partial(baseline, rule) for name, rule in RULES.items()}
    extended = extended or count_known or max_open is not None
    pset = primitive_set(extended=extended)
    decisions = partial(watch, source, items, max_open, count_known)
    costs = of_any_length if extended and not count_known else partial(excess, length=items)
    return Problem(pset, costs, test_costs, baselines=baselines, watch=decisions)


def train(
    distribution: Distribution | str,
    settings: Settings | None = None,
    *,
    items: int = 1_000,
    max_open: int | None = None,
    count_known: bool = False,
    extended: bool = False,
    threads: int | None = None,
    **options: Any,
) -> training.Result:
    """Evolve a scoring tree; ``TreePolicy(result.best)`` then packs with it.

    It takes every argument of `problem`, such as a file's ``capacity``, and those of
    `deap_transfer.train`: ``seed``, ``transfer``, ``checkpoint``, single settings such as
    ``generations``, and so on. The default settings are smaller than the routing paper's, with more
    samples. With a source, the height limit and the primitive set follow its trees.
    """
    if source := as_source(options.get("transfer")):
        settings = settings or SETTINGS.replace(max_height=None)
        extended = extended or reads_extended(source, options.get("rename"))
    ours = {name: options.pop(name) for name in options.keys() & signature(problem).parameters}
    ours |= {"max_open": max_open, "count_known": count_known, "extended": extended}
    task = problem(distribution, items=items, threads=threads, **ours)
    return training.train(task, settings or SETTINGS, **options)


def reads_extended(source: Source, rename: Mapping[str, str] | None) -> bool:
    """Tell whether a source's trees need the extended primitive set."""
    written = source.expressions_for(Target(primitive_set(extended=True), rename=rename))
    names = {node.value for tree in written for node in tree if not node.arity}
    names.update(source.names or (), (s.name for each in source.histories for s in each.symbols))
    return not names.isdisjoint(TERMINALS.keys() - DEFAULT_TERMINALS)
