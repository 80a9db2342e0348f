"""Finding and checking the columns of a user's table."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from deap_transfer.errors import InputError

_UNIT = re.compile(r"\(.*\)|\[.*\]")


def headings_of(X: Any) -> list[str]:
    return list(map(str, getattr(X, "columns", ())))


def find_columns(X: Any, names: list[str], *, by_order: bool = True) -> list[int] | None:
    """Find the column of each name: as it is spelt, or else whatever the case, spaces and unit.

    If no name is a heading, the columns may be taken `by_order`. None says that they cannot.
    """
    headings, places = headings_of(X), []
    for name in names:
        alike = [i for i, each in enumerate(headings) if each == name]
        alike = alike or [i for i, each in enumerate(headings) if _plain(each) == _plain(name)]
        alike = alike or [
            i for i, each in enumerate(headings) if _plain(_UNIT.sub("", each)) == _plain(name)
        ]
        if len(alike) > 1:
            raise InputError(f"X has two columns called {name!r}")
        places.append(alike[0] if alike else None)
    if None not in places and len(set(places)) < len(places):
        raise InputError(f"two of {', '.join(names):.200} match one column of X; rename them")
    if None not in places:
        return [place for place in places if place is not None]
    words = {word for each in headings for word in re.split(r"[\W_]+", each.casefold())}
    is_hinted = any(len(name) > 1 and _plain(name) in words for name in names)
    if by_order and set(places) == {None} and not is_hinted:
        return list(range(len(names))) if len(headings) == len(names) else None
    missing = names[places.index(None)]
    raise InputError(f"X has no column {missing!r}; it has {', '.join(headings):.200}")


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()


def read_target(y: Any) -> np.ndarray:
    """Return floats, or labels as text."""
    values = np.asarray(y)
    if values.ndim not in (1, 2) or values.size != len(values):
        raise InputError(f"y must be one column; its shape is {values.shape}")
    values = values.ravel()
    if values.dtype.kind in "OUS" and all(isinstance(each, str) for each in values.tolist()):
        return values.astype(str)
    return read_numbers(values, "y")


def read_numbers(values: np.ndarray, name: str) -> np.ndarray:
    try:
        numbers = values.astype(
            float, casting="same_kind" if values.dtype.kind in "cM" else "unsafe"
        )
    except (TypeError, ValueError):
        raise InputError(f"{name} holds something that is no number, or is missing") from None
    if len(bad := np.flatnonzero(~np.isfinite(numbers))):
        raise InputError(f"{name} is missing or infinite in row {bad[0]}, counting from 0")
    return numbers


def read_weights(given: Any, rows: int) -> np.ndarray:
    """Check the weights of so many rows, and return them as floats."""
    weights = read_numbers(np.asarray(given), "weights")
    if weights.shape != (rows,) or weights.min() < 0 or not weights.any():
        raise InputError(f"weights must be {rows} numbers, none negative and not all zero")
    return weights
