"""Expression trees as vector programs, and their Numba interpreter. Not public."""

from deap_transfer.kernel.jit import inline, jit

__all__ = ["inline", "jit"]
