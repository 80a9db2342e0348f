"""The protocol of a transfer method, and what the built-in ones share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple, Protocol, TypeVar

from deap import gp

from deap_transfer.archive import Archive, Generation, Record, Target
from deap_transfer.archive.target import Seed
from deap_transfer.errors import InputError, warn

Source = Archive | Sequence[Archive]
T = TypeVar("T")


class Method(Protocol):
    """A transfer method is any callable that takes a target and a count.

    It yields up to `count` trees: DEAP trees, recorded ones, or expressions as text. For an ADF
    target it yields lists, with a tree for each of ``target.parts``.

    Two attributes are optional. ``fraction`` is the share of a population that the method fills
    by default (0.5 without it). ``generative = True`` says that it is a generator that draws each
    tree anew, however many are asked for, so that `as_expr` may keep drawing from it.
    """

    def __call__(self, target: Target, count: int, /) -> Iterable[Seed]: ...


def require_method(method: Any) -> Method:
    """Refuse what is commonly passed in place of a method."""
    if isinstance(method, type) or not callable(method):
        raise InputError(f"a transfer method such as PPT(archive) is needed, not {method!r:.60}")
    return method


class SourceFacts(NamedTuple):
    """What the callers of a method need to know of the archives that it has learned from.

    Attributes
    ----------
    maximised
        Whether any of them maximised its fitness.
    champions
        The best final individual of each run. A library has none.
    symbol_names
        The names in their primitive sets, or None if those are not known.
    """

    maximised: bool = False
    champions: Sequence[Record] = ()
    symbol_names: frozenset[str] | None = None


def facts_of(source: Source | Method | None) -> SourceFacts:
    """Describe some archives, or those behind a built-in method. Nothing is known of any other."""
    if isinstance(source, Learner):
        return source._facts
    if not isinstance(source, Archive | list | tuple):
        return SourceFacts()
    archives = _listed(source)
    return SourceFacts(
        any(weight > 0 for each in archives for weight in each.weights[:1]),
        [each.final.at_rank(0) for each in archives if each.is_run],
        frozenset(symbol.name for each in archives for symbol in each._symbols()),
    )


class Learner:
    """A method that learns from archives, itself or through another method."""

    _facts = SourceFacts()  # for a method that was pickled before it had any

    def __init__(self, source: Source | Method) -> None:
        self._facts = facts_of(source)


class TreeByTree(Learner, ABC):
    """A method that makes each tree of an ADF individual on its own."""

    fraction = 0.5
    _yields_valid_copies = True  # so `seeds_from` need not check and copy them

    @abstractmethod
    def _trees(self, target: Target, count: int) -> Iterable[gp.PrimitiveTree]:
        """Yield trees for one primitive set. Those past `count` are never asked for."""

    def __call__(self, target: Target, count: int) -> Iterator[Seed]:
        """Yield up to `count` trees for `target`."""
        return join_columns(target, [self._trees(part, count) for part in target.parts], count)


def join_columns(
    target: Target, columns: Sequence[Iterable[gp.PrimitiveTree]], count: int
) -> Iterator[Seed]:
    """Join a column of trees for each part. A column that runs out goes on with random trees."""
    for row in islice(zip_longest(*columns), count):
        pairs = zip(target.parts, row, strict=True)
        yield target.join([tree or part.grow() for part, tree in pairs])


def _listed(source: Source) -> list[Archive]:
    archives: list[Any] = list(source) if isinstance(source, list | tuple) else [source]
    if not archives or not all(isinstance(archive, Archive) for archive in archives):
        raise InputError(
            "a method learns from an Archive or a list of them; read a file with Archive.load"
        )
    return archives


def archives_of(source: Source, *, pareto: bool = True) -> list[Archive]:
    """Check that a source is one archive or several, none of them empty.

    `pareto` is False for a caller that ranks many objectives in a way of its own.
    """
    for archive in (archives := _listed(source)):
        archive.final  # noqa: B018 - raises if the archive is empty
        archive.warn_if_unfinished()
        if pareto:
            archive._warn_if_misranked()
    return archives


def in_turns(lists: Iterable[Sequence[T]]) -> list[T]:
    """Merge ranked lists by rank, since fitness on different problems cannot be compared."""
    return [item for item in chain.from_iterable(zip_longest(*lists)) if item is not None]


def final_ranking(source: Source) -> list[Record]:
    """Return the final generation of each archive, best first."""
    return in_turns(archive.final.ranked() for archive in archives_of(source))


def history(source: Source, method: str) -> list[Generation]:
    """Return every generation of each archive, the latest first, for a method that needs them."""
    archives = archives_of(source)
    for archive in archives:
        held = len(archive.generations)
        if held == 1 and not archive.complete:
            raise InputError(
                f"{method} needs every generation, but the archive holds only the last; "
                "record the whole run with Archive(pset) and no keep=, or use FullTree"
            )
        if not archive.complete:
            message = f"{method} needs every generation, but the archive holds only the last {held}"
            warn(message, stacklevel=3)
    return in_turns(archive.generations[::-1] for archive in archives)


def better_half(source: Source) -> list[Record]:
    """Return the better half of each archive's final generation, best first."""
    return in_turns(map(top_half, archives_of(source)))


def top_half(archive: Archive) -> list[Record]:
    """Return the better half of one archive's final generation, rounded up."""
    return archive.final.ranked()[: (len(archive.final) + 1) // 2]
