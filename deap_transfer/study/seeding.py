"""Tying every generator that a user's problem may draw from to the seed of the run."""

from __future__ import annotations

import inspect
import random
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from deap import gp

from deap_transfer.trees.grammar import PrimitiveSets, as_sets
from deap_transfer.trees.randomness import all_seeded

_GENERATORS = (random.Random, np.random.RandomState, np.random.Generator)


def run_seed(study_seed: int, run: int, stream: int) -> int:
    """Return the seed of a run. Stream 0 is the target's, and the sources' follow.

    Nothing else enters it, so the methods are paired, and adding one changes no other result.
    """
    return int(np.random.SeedSequence([study_seed, run, stream]).generate_state(1)[0])


def global_generator(index: int) -> Any:
    """Return the object behind the functions of `random` (0) or of `numpy.random` (1)."""
    functions: Any = random.random, np.random.uniform
    return functions[index].__self__


def private_generators(pset: PrimitiveSets) -> list[Any]:
    """Return the other generators that a primitive set's ephemeral constants draw from."""
    nodes = (node for each in as_sets(pset) for node in each.mapping.values())
    held = (
        value
        for node in nodes
        if isinstance(node, gp.MetaEphemeral)
        for value in _held_by(node.func)
    )
    shared = global_generator(0), global_generator(1)
    return [value for value in held if isinstance(value, _GENERATORS) and value not in shared]


def _held_by(function: Any) -> list[Any]:
    if isinstance(function, partial):
        return [*function.args, *function.keywords.values(), *_held_by(function.func)]
    if inspect.isfunction(function):
        names = inspect.getclosurevars(function)
        return [*names.nonlocals.values(), *names.globals.values()]
    return [getattr(function, "__self__", None)]


@contextmanager
def seeded_run(seed: int, pset: PrimitiveSets) -> Iterator[None]:
    """Seed `random`, `numpy.random` and the set's own generators: no run may depend on the last."""
    with all_seeded(seed):
        for generator in private_generators(pset):
            if isinstance(generator, np.random.Generator):
                bits = generator.bit_generator
                bits.state = type(bits)(random.getrandbits(32)).state
            else:
                generator.seed(random.getrandbits(32))
        yield
