"""Which primitive sets can be run on the rows of a table."""

from __future__ import annotations

import keyword
import re
from collections.abc import Callable
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np
from deap import gp

from deap_transfer.errors import InputError


def predictor_for(pset: gp.PrimitiveSetTyped) -> Any:
    """Return a `Predictor`, unless the set's trees do not give each row a number of its own."""
    from deap_transfer.kernel.predictions import Predictor  # which loads Numba

    for name, node in pset.mapping.items():
        for type_ in (node.ret, *getattr(node, "args", ())):
            if type_ is not object and not issubclass(type_, Real | np.bool_):
                raise _not_numeric(f"{name} has the type {type_.__name__}")
        if isinstance(node, gp.Primitive):
            if name not in pset.context:
                raise _not_numeric(f"{name} is an ADF")
            if _reads_other_rows(pset.context[name], node.arity):
                raise InputError(
                    f"the primitive {name} works on a whole column, but from_data takes each row "
                    "on its own; add its result to X, or use Problem.from_evaluator"
                )
        symbol = getattr(node, "value", None)
        is_named = isinstance(symbol, str) and symbol not in pset.arguments
        if is_named and not isinstance(pset.context.get(symbol), Real):
            raise _not_numeric(f"the terminal {name} is no number")
    return Predictor(pset)


def _not_numeric(cause: str) -> InputError:
    return InputError(
        f"from_data needs a primitive set of numbers and Booleans, but {cause}; "
        "use Problem.from_evaluator"
    )


def _reads_other_rows(function: Callable[..., Any], arity: int) -> bool:
    """Tell whether a function was written for a whole column, as ``np.roll(v, 1)`` is."""
    columns = np.random.default_rng(0).uniform(0.5, 2, (arity, 16))
    with suppress(Exception), np.errstate(all="ignore"):
        whole = function(*columns.copy())
        if not np.ndim(whole) and arity > 1:  # which is right for ``np.max([a, b])``
            return False
        alone = [np.ravel(function(*row[:, None].copy())) for row in columns.T]
        return not np.allclose(whole, np.concatenate(alone), equal_nan=True)
    return False


def require_compilable(pset: gp.PrimitiveSetTyped) -> None:
    """Refuse, before the run, a set whose trees `gp.compile` could not compile."""
    if not isinstance(pset, gp.PrimitiveSetTyped):
        raise InputError("from_data fits one tree, so it takes one primitive set")
    functions = [name for name, node in pset.mapping.items() if isinstance(node, gp.Primitive)]
    for name in [*pset.arguments, *functions]:
        if (
            not name.isidentifier()
            or keyword.iskeyword(name)
            or (name in pset.arguments and callable(pset.context.get(name)))
        ):
            raise InputError(
                f"gp.compile cannot use the name {name!r}; give it another, such as "
                f"{re.sub(r'[^0-9A-Za-z]+', '_', name)}_, which still matches that heading"
            )
