"""The functions that the kernel has instructions for, as plain Python for DEAP's primitive sets."""

from __future__ import annotations

import operator
import random
from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Any, cast

from deap import gp


def protected_div(a: float, b: float) -> float:
    return 1.0 if b == 0 else a / b


# The built-in min and max treat NaN differently.
def lesser(a: float, b: float) -> float:
    return a if a < b else b


def greater(a: float, b: float) -> float:
    return a if a > b else b


# The routing paper's. A function's code is its place here, and `program.run` and `program._apply`
# need a line for each.
FUNCTIONS: dict[str, Callable[[float, float], float]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": protected_div,
    "min": lesser,
    "max": greater,
}
Op = cast(Any, IntEnum)("Op", [name.upper() for name in FUNCTIONS], start=0)


def _uniform() -> float:
    # Pickling `random.random` itself would carry off a private copy of the generator.
    return random.random()


def arithmetic_set(name: str, terminals: Sequence[str]) -> gp.PrimitiveSet:
    """Return a new set: the default functions, these arguments, and `ERC`, uniform on [0, 1]."""
    pset = gp.PrimitiveSet(name, len(terminals))
    pset.renameArguments(**{f"ARG{index}": terminal for index, terminal in enumerate(terminals)})
    for function_name, function in FUNCTIONS.items():
        pset.addPrimitive(function, 2, function_name)
    pset.addEphemeralConstant("ERC", _uniform)
    return pset
