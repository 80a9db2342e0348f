"""The one error for a user's mistake, and the one warning."""

from __future__ import annotations

import math
import warnings
from numbers import Integral, Real
from os import PathLike


class InputError(ValueError):
    """A file, an expression or a setting cannot be used. The message says why, in one line."""

    def __init__(
        self, message: str, path: str | PathLike[str] | None = None, line: int | None = None
    ) -> None:
        place = [str(path)] if path is not None else []
        if line is not None:
            place.append(f"line {line}")
        super().__init__(f"{', '.join(place)}: {message}" if place else message)


class TransferWarning(UserWarning):
    """The work goes on, but not quite as the caller may expect."""


def warn(message: str, stacklevel: int = 2) -> None:
    """Issue a `TransferWarning`. `stacklevel` counts from the caller, as in `warnings.warn`."""
    warnings.warn(message, TransferWarning, stacklevel=stacklevel + 1)


def require_count(name: str, value: object, least: int = 1, most: float = math.inf) -> None:
    """Refuse anything but a whole number in the range."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    if int(value) > most:
        raise InputError(f"{name} must be at most {most:,}, not {value:,}")


def require_share(name: str, value: object) -> None:
    """Refuse anything but a number from 0 to 1."""
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise InputError(f"{name} must be between 0 and 1, not {value!r}")
