"""Telling whether a checkpoint is of this run: its settings, its sources and its problem."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from hashlib import blake2b
from typing import Any

import numpy as np
from deap import base

from deap_transfer.errors import InputError
from deap_transfer.search.individuals import Individual, cost_of
from deap_transfer.search.problem import Problem, Stream, Trees, sample_stream
from deap_transfer.search.scoring import summable
from deap_transfer.trees.randomness import seeded

_OPERATORS = ("select", "mate", "mutate", "expr")


def operators(toolbox: base.Toolbox | None) -> dict[str, str]:
    """Describe the operators that a toolbox has, by their names and their plain arguments."""
    if toolbox is not None and not isinstance(toolbox, base.Toolbox):
        raise InputError(f"toolbox must be a deap.base.Toolbox, not a {type(toolbox).__name__}")
    described = {}
    for name in _OPERATORS:
        if (operator := getattr(toolbox, name, None)) is not None:
            given = sorted(getattr(operator, "keywords", {}).items())
            plain = [f"{key}={value}" for key, value in given if isinstance(value, int | float)]
            described[name] = f"{_name(getattr(operator, 'func', operator))}({', '.join(plain)})"
    return described


def _name(thing: Any) -> str:
    return getattr(thing, "__name__", type(thing).__name__)


def require_same_recipe(recipe: dict[str, Any], saved: dict[str, Any]) -> None:
    """Refuse other settings. A resumed run may only keep fewer generations."""
    for name in recipe | saved:
        ours, theirs = recipe.get(name), saved.get(name)
        keeps_fewer = name == "keep" and isinstance(theirs, int | None)
        keeps_fewer = keeps_fewer and (ours or math.inf) < (theirs or math.inf)
        if ours != theirs and not keeps_fewer:
            raise InputError(
                f"this run has {name}={ours}, but the checkpoint's has {name}={theirs}"
            )


def origin(sources: Sequence[Any], population: Trees) -> tuple[str, str]:
    """Name the sources, and digest the generation 0 that they gave.

    The values of ephemerals are left out, since they may come from a generator that is not ours.
    """
    names = " ".join(str(node.name) for tree in population for node in tree)
    kinds = " and ".join(dict.fromkeys(map(_name, sources))) or "random trees"
    return kinds, blake2b(names.encode(), digest_size=8).hexdigest()


def require_same_origin(
    sources: Sequence[Any], populate: Callable[[], Trees], saved: tuple[str, str] | None
) -> None:
    """Refuse other sources. Of a method that never repeats itself, only the name is compared."""
    if saved is None or (ours := origin(sources, populate())) == saved:
        return
    if ours[0] != saved[0]:
        raise InputError(f"this run starts from {ours[0]}, but the checkpoint's from {saved[0]}")
    if origin(sources, populate()) == ours:
        raise InputError(
            "the checkpoint's run began with other trees: its source, the method's options, "
            "fraction, rename or the primitive set differ"
        )


def probe(problem: Problem, champion: Individual, seed: int) -> str:
    """Return the first champion's cost on one sample; empty if that cannot be repeated."""
    if not problem.noisy:
        return _rounded(cost_of(champion))
    first, second = (_cost(problem, champion, seed, 0) for _ in range(2))
    return first if first == second else ""


def require_same_problem(problem: Problem, champion: Individual, seed: int, saved: str) -> None:
    """Refuse a problem that costs the first champion something else, and does so every time."""
    if not saved or (cost := _cost(problem, champion, seed, 0)) == saved:
        return
    # An evaluator that was declared exact may draw random numbers all the same.
    if problem.noisy or cost == _cost(problem, champion, seed, 1):
        raise InputError("the checkpoint is of another problem: its costs differ")


def _cost(problem: Problem, tree: Individual, seed: int, noise: int) -> str:
    with seeded(noise):
        return _rounded(np.ravel(problem.costs([tree], sample_stream(Stream.TRAINING, seed), 1))[0])


def _rounded(cost: float) -> str:
    return f"{summable(cost):.9g}"  # `retrain` counts NaN as infinite
