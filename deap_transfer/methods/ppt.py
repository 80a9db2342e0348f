"""PPT: the probabilistic prototype tree."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from numbers import Real
from typing import Any, Self

from deap import gp

from deap_transfer.archive import Archive, Generation, Record, Target, Tree, storage
from deap_transfer.archive.recording import Snapshot
from deap_transfer.errors import InputError, require_count
from deap_transfer.io.documents import validate
from deap_transfer.io.files import StrPath
from deap_transfer.methods.base import Source, TreeByTree, archives_of, top_half
from deap_transfer.methods.prototype import Context, Estimator, Prototype
from deap_transfer.methods.sampler import Sampler
from deap_transfer.methods.simplify import simplified
from deap_transfer.trees.grammar import PrimitiveSets
from deap_transfer.trees.symbols import Vocabulary, merged, type_name
from deap_transfer.trees.walk import Path

FORMAT = replace(storage.FORMAT, title="PPT", name="deap_transfer.ppt", version=1)


class PPT(TreeByTree):
    """Learn which symbols good trees have at each position, and sample new trees from that.

    This is the probabilistic prototype tree of Ardeh, Mei and Zhang (2020), Section III.
    With the keyword-only options left alone, it is the paper's.

    Parameters
    ----------
    archive
        The source run, or a list of them.
    sample_size
        How many final trees to learn from, shared equally among the archives. The default is a
        tenth of each final generation, and at most 100 from each.
    tournament_size
        The trees are chosen by tournaments of this size; a winner leaves the pool. None takes
        the better half, or the `sample_size` best.
    seed
        Seeds the tournaments. Sampling draws from the global `random`, like the rest of DEAP.
    simplify
        Remove redundant parts of the trees before learning. That takes the functions themselves:
        give the primitive set, or True for the archive's (the target's, if it was loaded).
    smoothing
        Add this much to the count of every symbol at every position that occurs.
    condition_on_parent
        Keep separate counts under each parent symbol.
    keep_constants
        Give an ephemeral one of the values that it had at that position, not a new one.
    """

    generative = True

    def __init__(
        self,
        archive: Source,
        sample_size: int | None = None,
        tournament_size: int | None = 20,
        seed: int | None = 0,
        *,
        simplify: bool | PrimitiveSets = False,
        smoothing: float = 0.0,
        condition_on_parent: bool = False,
        keep_constants: bool = False,
    ) -> None:
        super().__init__(archive)
        if sample_size is not None:
            require_count("sample_size", sample_size)
        if tournament_size is not None:
            require_count("tournament_size", tournament_size, most=10**6)
        if seed is not None:
            require_count("seed", seed, least=-(2**63))
        if not isinstance(smoothing, Real) or not 0 <= float(smoothing) <= 1e9:
            raise InputError(f"smoothing must be a number from 0 to 1e9, not {smoothing!r}")
        archives = archives_of(archive)
        if len({len(each.vocabularies) for each in archives}) > 1:
            raise InputError("a PPT needs archives whose individuals have equally many trees")
        rng = random.Random(None if seed is None else int(seed))
        self.sample: list[Record] = []
        for index, each in enumerate(archives):
            share = sample_size and len(range(index, sample_size, len(archives)))
            self.sample += _select(each, share, tournament_size, rng)
        self._vocabularies: list[Vocabulary] = [
            merged(same) for same in zip(*(each.vocabularies for each in archives), strict=True)
        ]
        self._estimator: Estimator = Estimator(
            float(smoothing), bool(condition_on_parent), bool(keep_constants)
        )
        self._prototypes: dict[int, Prototype] = {}
        # A loaded archive holds no functions, so simplifying may have to wait for a target.
        self._simplify_later: bool = simplify is True and archives[0].pset is None
        if simplify and not self._simplify_later:
            self._simplify_sample(archives[0].pset if simplify is True else simplify)

    @property
    def _set_names(self) -> tuple[str, ...]:
        return tuple(vocabulary.name for vocabulary in self._vocabularies)

    def _simplify_sample(self, pset: PrimitiveSets) -> None:
        columns = [list(column) for column in zip(*(r.trees for r in self.sample), strict=True)]
        for part in Target(pset).parts:
            if (slot := part.slot(self._set_names)) is not None:
                columns[slot] = simplified(columns[slot], part, self._set_names)
        rows = zip(self.sample, zip(*columns, strict=True), strict=True)
        self.sample = [record._replace(trees=trees) for record, trees in rows]

    def _slot(self, tree: int | str) -> int:
        names = self._set_names
        slot = names.index(tree) if isinstance(tree, str) and tree in names else tree
        if not isinstance(slot, int) or not 0 <= slot < len(names):
            raise InputError(f"tree must be an index into {names} or one of them, not {tree!r}")
        return slot

    def _prototype(self, slot: int) -> Prototype:
        if self._simplify_later:
            raise InputError("simplifying needs the functions; make the PPT with simplify=pset")
        if slot not in self._prototypes:
            trees = [record.trees[slot] for record in self.sample]
            self._prototypes[slot] = Prototype(trees, self._vocabularies[slot])
        return self._prototypes[slot]

    def _sampler(self, slot: int, target: Target) -> Sampler:
        if not self._simplify_later:
            return Sampler(self._prototype(slot), self._estimator, target)
        trees = simplified((each.trees[slot] for each in self.sample), target, self._set_names)
        return Sampler(Prototype(trees, self._vocabularies[slot]), self._estimator, target)

    def _trees(self, target: Target, count: int) -> Iterator[gp.PrimitiveTree]:
        if (slot := target.slot(self._set_names)) is not None:
            sampler = self._sampler(slot, target)
            while True:
                yield gp.PrimitiveTree(sampler.draw(target.type_, target.max_height))

    def positions(self, tree: int | str = 0) -> list[Path]:
        """Return the path of every position that occurs, in prefix order."""
        return list(self._prototype(self._slot(tree)).paths())

    def probabilities(
        self,
        path: Sequence[int] = (),
        type_: type | str | None = None,
        tree: int | str = 0,
        *,
        parent: str | None = None,
    ) -> dict[str, float]:
        """Return each symbol's probability at a position, the likeliest first.

        Parameters
        ----------
        path
            The child indices that lead from the root to the position.
        type_
            Count only the trees in which the parent requires this type there.
        tree
            Which tree of an ADF individual: its index, or its primitive set's name.
        parent
            Count only the trees that have this symbol above the position.

        Returns
        -------
        dict
            By name; all values of an ephemeral count as one. Empty if no tree reaches there.
        """
        if not isinstance(path, Sequence):
            raise InputError(f"a path is a tuple of child indices, such as (0, 1), not {path!r}")
        prototype = self._prototype(self._slot(tree))
        context = Context(None if type_ is None else type_name(type_), parent)
        shares: dict[str, float] = {}
        weights = prototype.weights(prototype.find(path), context, self._estimator.smoothing)
        for symbol, weight in weights.items():
            shares[symbol.name] = shares.get(symbol.name, 0) + weight
        total = sum(shares.values())
        return {name: shares[name] / total for name in sorted(shares, key=lambda n: -shares[n])}

    def probability(
        self, expr: gp.PrimitiveTree | Tree, tree: int | str = 0, *, log: bool = False
    ) -> float:
        """Return the chance of drawing a tree, whatever the values of its ephemerals.

        This is for the source's own primitive set, with no height limit. `tree` is as in
        `probabilities`. Ask for the `log` of a large tree's chance, which would underflow.
        """
        if isinstance(expr, str):
            raise InputError("expected a tree; parse(text, pset) makes one from an expression")
        prototype = self._prototype(self._slot(tree))
        symbols = expr if isinstance(expr, Tree) else Snapshot([expr], prototype.vocabulary)[0]
        symbols.require_well_formed()
        value = prototype.log_probability(symbols, self._estimator)
        return value if log else math.exp(value)

    def mutation(
        self,
        pset: gp.PrimitiveSetTyped,
        *,
        max_height: int = 17,
        rename: Mapping[str, str] | None = None,
    ) -> Callable[[gp.PrimitiveTree], tuple[gp.PrimitiveTree]]:
        """Return a mutation operator that draws a random subtree again from its own position.

        The mutant stays within `max_height`. `as_expr` differs: it draws from the root down.
        """
        target = Target(pset, max_height=max_height, rename=rename)
        sampler = self._sampler(target.slot(self._set_names) or 0, target)
        target.report()
        return sampler.mutate

    def save(self, path: StrPath) -> None:
        """Write the PPT as JSON: the trees that it learned from, and its options."""
        columns = tuple(zip(*(record.trees for record in self.sample), strict=True))
        sample = Generation(0, columns, ((),) * len(self.sample), (), self._set_names)
        options = {"simplify": self._simplify_later, **asdict(self._estimator)}
        data = storage.encode(storage.Content(self._vocabularies, [sample]))
        FORMAT.write(path, FORMAT.header | {"options": options, "sample": data})

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read a PPT that `save` wrote. It needs no archive."""
        return FORMAT.read(path, cls._from_data)

    @classmethod
    def _from_data(cls, data: Any) -> Self:
        from deap_transfer.archive import schema

        stored = validate(schema.PrototypeData, data)
        sample = Archive.from_data(stored.sample)
        sample.is_run = False  # Its first tree won a tournament, and need not be the run's best.
        return cls(sample, len(sample.final), None, **stored.options.model_dump())


def _select(
    archive: Archive, size: int | None, tournament_size: int | None, rng: random.Random
) -> list[Record]:
    if tournament_size is None:
        return top_half(archive) if size is None else archive.final.ranked()[:size]
    pool = list(range(len(archive.final)))  # ranks, so the lowest entrant wins
    size = max(1, min(100, len(pool) // 10)) if size is None else min(size, len(pool))
    return [
        archive.final.at_rank(pool.pop(min(rng.choices(range(len(pool)), k=tournament_size))))
        for _ in range(size)
    ]
