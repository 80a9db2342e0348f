"""Sharing a table of trees x samples among threads."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise, product

import numba

from deap_transfer.errors import require_count

# Trees differ in cost, so several pieces a thread even out the load.
_PIECES_PER_THREAD = 16


def in_threads(
    work: Callable[[int, int, int, int], object], trees: int, samples: int, threads: int | None
) -> None:
    """Call ``work(first_tree, end_tree, first_sample, end_sample)`` until the table is covered.

    `threads` defaults to the cores that the process may use, or to ``NUMBA_NUM_THREADS``.
    """
    if threads is None:
        threads = numba.config.NUMBA_NUM_THREADS
    require_count("threads", threads)
    if threads == 1 or trees * samples <= 1:
        work(0, trees, 0, samples)
        return
    pieces = threads * _PIECES_PER_THREAD
    blocks = product(_split(trees, pieces), _split(samples, max(1, pieces // trees)))
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda block: work(*block[0], *block[1]), blocks))


def _split(count: int, pieces: int) -> list[tuple[int, int]]:
    return list(pairwise(sorted({count * piece // pieces for piece in range(pieces + 1)})))
