"""Item sizes: their limits, their checks, and the distributions that they are drawn from."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from deap_transfer.errors import InputError, require_count

MAX_CAPACITY = 10_000_000
MAX_ITEMS = 50_000_000

Seed = int | np.random.Generator | None


def generator(seed: Seed) -> np.random.Generator:
    """Return NumPy's generator for a seed. A bad seed is an `InputError`."""
    if seed is not None and not isinstance(seed, np.random.Generator):
        require_count("the seed", seed, least=0)
    return np.random.default_rng(seed)


def checked_capacity(capacity: Any) -> int:
    """Return a capacity as an int. ``100.0`` will do."""
    if isinstance(capacity, float | np.floating | Decimal) and math.isfinite(capacity):
        capacity = int(capacity) if capacity == int(capacity) else capacity
    require_count("the capacity", capacity, most=MAX_CAPACITY)
    return int(capacity)


def range_fault(size: Any, capacity: float | Decimal) -> str | None:
    """Say what keeps a size from fitting a bin, if anything."""
    if isinstance(size, bool) or not isinstance(size, Real | Decimal) or size != size:
        return "is not a number"
    if size <= 0:
        return "is zero" if size == 0 else "is negative"
    if not size <= capacity:
        return f"is larger than the capacity, {str(capacity).removesuffix('.0')}"
    return None


def check_decimal_capacity(capacity: Any) -> None:
    """Refuse anything but one positive number."""
    if fault := range_fault(capacity, math.inf):
        raise InputError(f"the capacity ({capacity!s:.40}) {fault}")


def _size_fault(size: Any, capacity: int) -> str | None:
    """Say what keeps a size from being packed, if anything."""
    fault = range_fault(size, capacity)
    if not fault and size % 1:
        return "is not a whole number; Instance.from_sizes scales decimal sizes exactly"
    return fault


def checked_items(items: Any, capacity: int) -> np.ndarray:
    """Return the sizes as a new int64 array, or name the first that cannot be packed."""
    if isinstance(items, str | bytes) or not np.iterable(items):
        raise InputError(f"the items must be a sequence of sizes, not {type(items).__name__}")
    given = np.asarray(items) if hasattr(items, "__array__") else list(items)
    require_count("the number of items", len(given), least=0, most=MAX_ITEMS)
    if isinstance(given, list) and set(map(type, given)) <= {int, float}:
        given = np.array(given)
    if not _all_fit(given, capacity):
        for number, size in enumerate(given, 1):
            size = size.item() if isinstance(size, np.generic) else size
            if fault := _size_fault(size, capacity):
                raise InputError(f"item {number} ({size!r}) {fault}")
    return np.array(given, np.int64)


def _all_fit(sizes: Any, capacity: int) -> bool:
    if not isinstance(sizes, np.ndarray) or sizes.ndim != 1 or sizes.dtype.kind not in "iuf":
        return False
    in_range = sizes.size and sizes.min() >= 1 and sizes.max() <= capacity
    return bool(in_range and (sizes.dtype.kind != "f" or not (sizes % 1).any()))


class Distribution(ABC):
    """A bin capacity, and the chance of each whole item size from `smallest` to `largest`."""

    capacity: int
    smallest: int
    largest: int

    @property
    def sizes(self) -> np.ndarray:
        """Every size in the range."""
        return np.arange(self.smallest, self.largest + 1)

    @property
    @abstractmethod
    def probabilities(self) -> np.ndarray:
        """The chance of each of `sizes`."""

    def sample(self, n: int, seed: Seed = 0) -> np.ndarray:
        """Draw a stream of `n` item sizes."""
        require_count("the number of items", n, least=0, most=MAX_ITEMS)
        return self._draw(n, generator(seed))

    def _draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        return rng.choice(self.sizes, n, p=self.probabilities)


@dataclass(frozen=True)
class UBP(Distribution):
    """Uniform bin packing: each size from `smallest` to `largest` is equally likely."""

    capacity: int
    smallest: int
    largest: int

    def __post_init__(self) -> None:
        require_count("the capacity", self.capacity, most=MAX_CAPACITY)
        require_count("the smallest size", self.smallest, most=self.capacity)
        require_count("the largest size", self.largest, least=self.smallest, most=self.capacity)

    def __str__(self) -> str:
        return f"UBP({self.capacity},{self.smallest},{self.largest})"

    @property
    def probabilities(self) -> np.ndarray:
        return np.full(len(self.sizes), 1 / len(self.sizes))

    def _draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        return rng.integers(self.smallest, self.largest + 1, n)


@dataclass(frozen=True)
class Weibull(Distribution):
    """Weibull sizes, rounded to the nearest whole number and clipped to 1..`capacity`."""

    capacity: int = 100
    scale: float = 45.0
    shape: float = 3.0

    def __post_init__(self) -> None:
        require_count("the capacity", self.capacity, most=MAX_CAPACITY)
        for name, value in (("scale", self.scale), ("shape", self.shape)):
            if not isinstance(value, Real) or not 0 < value < math.inf:
                raise InputError(f"the {name} must be a positive number, not {value!r}")
        object.__setattr__(self, "smallest", 1)
        object.__setattr__(self, "largest", self.capacity)

    def __str__(self) -> str:
        return f"Weibull({self.capacity},{self.scale:g},{self.shape:g})"

    @cached_property
    def probabilities(self) -> np.ndarray:
        with np.errstate(over="ignore"):
            below = -np.expm1(-(((self.sizes[:-1] + 0.5) / self.scale) ** self.shape))
        return np.diff(below, prepend=0, append=1)


class Empirical(Distribution):
    """Sizes drawn with replacement from a list of your own, such as last month's items."""

    def __init__(self, items: ArrayLike, capacity: int) -> None:
        self.capacity = checked_capacity(capacity)
        sizes = checked_items(items, self.capacity)
        if not sizes.size:
            raise InputError("a distribution needs at least one item")
        self.smallest, self.largest = int(sizes.min()), int(sizes.max())
        self.counts = np.bincount(sizes - self.smallest)

    def __repr__(self) -> str:
        return f"Empirical(capacity {self.capacity}, sizes {self.smallest} to {self.largest})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Empirical) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def _key(self) -> tuple[int, int, bytes]:
        return self.capacity, self.smallest, self.counts.tobytes()

    @property
    def probabilities(self) -> np.ndarray:
        return self.counts / self.counts.sum()


def as_distribution(spec: Distribution | str) -> Distribution:
    """Read ``ubp:20,5,10`` or ``weibull:100,45,3``, also as printed: ``UBP(20,5,10)``."""
    if isinstance(spec, Distribution):
        return spec
    name, _, rest = str(spec).strip().replace("(", ":").removesuffix(")").partition(":")
    try:
        match name.strip().lower(), rest.split(",") if rest else []:
            case "ubp", [capacity, smallest, largest]:
                return UBP(int(capacity), int(smallest), int(largest))
            case "weibull", [capacity, scale, shape]:
                return Weibull(int(capacity), float(scale), float(shape))
            case "weibull", []:
                return Weibull()
    except InputError as error:
        raise InputError(f"{spec}: {error}") from None
    except ValueError:
        pass
    raise InputError(
        f"{spec!r} is not a distribution; write ubp:CAPACITY,SMALLEST,LARGEST "
        "or weibull:CAPACITY,SCALE,SHAPE"
    )
