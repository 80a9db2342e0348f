"""How our functions are compiled."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numba

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def jit(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls: without the GIL, and cached on disk.

    Numba checks only the function's own file for changes. After editing a function that it calls
    in another file, delete the ``*.nbi`` files in ``__pycache__``.
    """
    try:
        return numba.njit(cache=True, _nrt=True, **_OPTIONS)(function)
    except RuntimeError:  # Neither the package's folder nor the user's cache can be written.
        return numba.njit(_nrt=True, **_OPTIONS)(function)


def routine(function: Callable[..., Any]) -> Any:
    """Like `inline`, for a long step with several callers, whose copies are slow to compile."""
    return numba.njit(_nrt=False, no_cpython_wrapper=True, **_OPTIONS)(function)


def inline(function: Callable[..., Any]) -> Any:
    """Compile a step of an inner loop, for other compiled functions to inline.

    It does not count references to arrays, which would cost more than most steps do. So it must
    neither allocate nor return one, not even inside a tuple.
    """
    return numba.njit(forceinline=True, _nrt=False, no_cpython_wrapper=True, **_OPTIONS)(function)
