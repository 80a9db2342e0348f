"""Policy matrices (Özcan and Parkes): a score for each remaining space and item size."""

from __future__ import annotations

import math
from dataclasses import KW_ONLY, dataclass, fields
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from deap_transfer.binpacking.bins import (
    NO_BIN,
    ONE,
    OPENED,
    Bins,
    bit,
    next_space,
    place,
    put_back,
    set_aside,
)
from deap_transfer.binpacking.items import Distribution, Seed, as_distribution, generator
from deap_transfer.binpacking.packer import Placer, Policy
from deap_transfer.errors import InputError, require_count, require_share
from deap_transfer.io.files import StrPath
from deap_transfer.kernel import inline, jit
from deap_transfer.kernel.lanes import first_bit

Ties = Literal["oldest", "tightest"]

MAX_CELLS = 4_000_000
MAX_SCORE = 2**31 - 1
INACTIVE = -1


def active_cells(distribution: Distribution) -> np.ndarray:
    """Mark the ``[space, size]`` pairs that can occur, refusing a matrix too large to hold."""
    capacity = distribution.capacity
    cells = (capacity + 1) * (distribution.largest + 1)
    if cells > MAX_CELLS:
        raise InputError(
            f"a policy matrix for {distribution} would have {cells:,} cells, and the limit is "
            f"{MAX_CELLS:,}; use coarser sizes, a classic rule or a scoring tree"
        )
    space, size = np.ogrid[: capacity + 1, : distribution.largest + 1]
    possible = (space <= capacity - distribution.smallest) | (space == capacity)
    return possible & (size >= distribution.smallest) & (size <= space)


def check_choice_rules(ties: object, acceptance: object = 1.0, crowd: object = None) -> None:
    """Refuse a bad tie rule, acceptance or crowd: see `PolicyMatrix`."""
    if ties not in ("oldest", "tightest"):
        raise InputError(f"ties must be 'oldest' or 'tightest', not {ties!r}")
    require_share("acceptance", acceptance)
    if not acceptance:
        raise InputError("acceptance must be above 0")
    if crowd is not None:
        require_count("crowd", crowd, least=0, most=MAX_SCORE)


@dataclass(frozen=True, eq=False, repr=False)
class PolicyMatrix(Policy):
    """Put each item in the bin with the highest score. The empty bin competes, and loses ties.

    Parameters
    ----------
    distribution
        What the matrix is for. It fixes the capacity and the range of sizes.
    scores
        Whole numbers from 0 up, as ``scores[space, size]``, of shape ``(capacity + 1, largest +
        1)``. The last row is the empty bin's. Cells that cannot occur are ignored and set to -1.
    ties
        Which of the bins with the highest score wins: the ``"oldest"`` or the ``"tightest"``.
    acceptance
        The chance that the winning bin is taken. Otherwise the next best has its turn.
    crowd
        Rather than open a bin, use the space that most bins share, if the item fits it and more
        than this many do.
    """

    distribution: Distribution
    scores: np.ndarray
    _: KW_ONLY
    ties: Ties = "oldest"
    acceptance: float = 1.0
    crowd: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "distribution", as_distribution(self.distribution))
        check_choice_rules(self.ties, self.acceptance, self.crowd)
        active = active_cells(self.distribution)
        try:
            given = np.asarray(self.scores)
        except ValueError:
            raise InputError("the rows of scores must be equally long") from None
        if given.shape != active.shape or given.dtype.kind not in "biuf":
            raise InputError(
                f"the scores for {self.distribution} must be numbers of shape {active.shape}, "
                f"not {given.dtype} of shape {given.shape}"
            )
        wrong = active & ~((given >= 0) & (given <= MAX_SCORE) & (given == np.floor(given)))
        for space, size in np.argwhere(wrong)[:1]:
            raise InputError(
                f"the score for space {space} and size {size} must be a whole number "
                f"from 0 to {MAX_SCORE:,}, not {given[space, size]}"
            )
        scores = np.full(active.shape, INACTIVE, np.int32)
        scores[active] = given[active]
        scores.flags.writeable = False
        object.__setattr__(self, "scores", scores)

    def __repr__(self) -> str:
        return f"PolicyMatrix({self.distribution}, ties={self.ties!r})"

    def size_range(self, capacity: int) -> tuple[int, int]:
        if capacity != self.distribution.capacity:
            raise InputError(
                f"the policy was made for capacity {self.distribution.capacity}, not {capacity}"
            )
        return self.distribution.smallest, self.distribution.largest

    def _finer(self, capacity: int) -> int:
        """A matrix cannot change its units: one for capacity 60 packs bins of 6 in tenths."""
        ratio = self.distribution.capacity / capacity
        return int(ratio) if ratio > 1 and math.log10(ratio).is_integer() else 1

    def save(self, path: StrPath) -> None:
        """Write the matrix as JSON, for `load_policy`."""
        from deap_transfer.binpacking.schema import write

        write(path, "matrix", **{field.name: getattr(self, field.name) for field in fields(self)})

    @cached_property
    def _columns(self) -> Columns:
        return columns(np.ascontiguousarray(self.scores.T), self.ties == "tightest")

    def _placer(self, capacity: int, seed: Seed) -> Placer:
        rng = generator(seed) if self.acceptance < 1 else None
        crowd = MAX_SCORE if self.crowd is None else int(self.crowd)

        def placer(bins: Bins, items: np.ndarray, assignment: np.ndarray) -> None:
            refusals = rng.geometric(self.acceptance, len(items)) - 1 if rng else items[:0]
            _place_all(self._columns, crowd, refusals, bins, items, assignment)

        return placer


class Columns(NamedTuple):
    """A matrix laid out for packing. Every array is indexed by item size first."""

    scores: np.ndarray
    top_scoring: np.ndarray  # a bit for each space that has the size's highest score
    lower_scoring: np.ndarray  # a bit for each other space that scores no less than the empty bin
    tightest: bool


@jit
def columns(scores: np.ndarray, tightest: bool) -> Columns:
    """Lay out ``scores[size, space]``."""
    sizes, capacity = scores.shape[0], scores.shape[1] - 1
    top_scoring = np.zeros((sizes, capacity // 64 + 1), np.uint64)
    lower_scoring = np.zeros((sizes, capacity // 64 + 1), np.uint64)
    for size in range(sizes):
        top = empty = scores[size, capacity]
        if empty == INACTIVE:
            continue
        for space in range(size, capacity):
            top = max(top, scores[size, space])
        for space in range(size, capacity):
            score = scores[size, space]
            top_scoring[size, space >> 6] |= bit(space) * (score == top)
            lower_scoring[size, space >> 6] |= bit(space) * ((empty <= score) & (score < top))
    return Columns(scores, top_scoring, lower_scoring, tightest)


@inline
def _best_space(matrix: Columns, bins: Bins, size: int) -> int:
    space = _best_top_space(matrix, bins, np.uint32(size))
    return space if space < bins.capacity else _best_lower_space(matrix, bins, np.uint32(size))


@inline
def _best_top_space(matrix: Columns, bins: Bins, size: Any) -> Any:
    """Of the spaces with the highest score, return the one that the tie rule prefers."""
    best = (np.int64(MAX_SCORE) << 32) + bins.capacity  # a bin's number, then its space
    for word in range(size >> 6, np.uint32(len(bins.occupied))):
        spaces = matrix.top_scoring[size, word] & bins.occupied[word]
        while spaces:
            space = np.uint32((word << 6) + first_bit(spaces))
            if matrix.tightest:
                return np.int64(space)
            spaces &= spaces - ONE
            best = min(best, (np.int64(bins.oldest[space]) << 32) + space)
    return best & (2**32 - 1)


@inline
def _best_lower_space(matrix: Columns, bins: Bins, size: Any) -> int:
    chosen, best = bins.capacity, np.int64(-1)
    for word in range(size >> 6, np.uint32(len(bins.occupied))):
        spaces = matrix.lower_scoring[size, word] & bins.occupied[word]
        while spaces:
            space: Any = np.uint32((word << 6) + first_bit(spaces))
            spaces &= spaces - ONE
            # One number orders the bins: by score, and then by the tie rule.
            tie = space if matrix.tightest else bins.oldest[space]
            rank = ((np.int64(matrix.scores[size, space]) + 1) << 31) - tie
            chosen, best = space if rank > best else chosen, max(rank, best)
    return chosen


@inline
def _best_space_after(refusals: int, matrix: Columns, bins: Bins, size: int) -> tuple[int, int]:
    """Set the best bins aside. Return the next best space, and the head of a list of them."""
    aside, space = NO_BIN, _best_space(matrix, bins, size)
    while refusals and space < bins.capacity:
        aside = set_aside(bins, space, aside)
        space = _best_space(matrix, bins, size)
        refusals -= 1
    return space, aside


@inline
def _most_crowded(bins: Bins, size: int, crowd: int) -> int:
    chosen, space = bins.capacity, next_space(bins, size)
    while space < bins.capacity:
        if bins.counts[space] > crowd:
            chosen, crowd = space, bins.counts[space]
        space = next_space(bins, space + 1)
    return chosen


@jit
def _place_all(
    matrix: Columns,
    crowd: int,
    refusals: np.ndarray,
    bins: Bins,
    items: np.ndarray,
    assignment: np.ndarray,
) -> None:
    if not len(refusals) and crowd == MAX_SCORE:  # the usual case, in a loop of its own for speed
        for index, size in enumerate(items):
            assignment[index] = place(bins, _best_space(matrix, bins, size), size)
        return
    for index, size in enumerate(items):
        refused = refusals[index] if len(refusals) else 0
        space, aside = _best_space_after(refused, matrix, bins, size)
        if space == bins.capacity and crowd < MAX_SCORE:
            space = _most_crowded(bins, size, crowd)
        if space == bins.capacity:  # Any bin may be the one that closes to make room.
            put_back(bins, aside)
            aside = NO_BIN
        assignment[index] = place(bins, space, size)
        put_back(bins, aside)


@jit
def count_bins(
    genes: np.ndarray,
    cells: np.ndarray,
    scores: np.ndarray,
    tightest: bool,
    bins: Bins,
    items: np.ndarray,
) -> int:
    """Write the genes into those flat cells of ``scores[size, space]``, and pack with it."""
    flat = scores.reshape(-1)
    for index, cell in enumerate(cells):
        flat[cell] = genes[index]
    matrix = columns(scores, tightest)
    for size in items:
        place(bins, _best_space(matrix, bins, size), size)
    return bins.totals[OPENED]
