"""Policies and apprentices as versioned JSON."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from deap_transfer.binpacking.items import MAX_ITEMS, UBP, Distribution, Empirical, Weibull
from deap_transfer.binpacking.matrix import MAX_SCORE, PolicyMatrix, Ties
from deap_transfer.binpacking.scoring import TreePolicy
from deap_transfer.errors import InputError, require_count
from deap_transfer.io.documents import Format, validate
from deap_transfer.io.files import StrPath, write_atomically

if TYPE_CHECKING:
    from deap_transfer.binpacking.apprentice import Apprentice

FORMAT = Format("packing policy or apprentice", "deap_transfer.binpacking", 1, max_bytes=2**26)

_Whole = Annotated[int, Field(ge=-1, le=MAX_SCORE)]
_Wholes = Annotated[list[_Whole], Field(fail_fast=True)]


class _Model(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)


class _Uniform(_Model):
    kind: Literal["ubp"] = "ubp"
    capacity: int
    smallest: int
    largest: int

    def build(self) -> Distribution:
        return UBP(self.capacity, self.smallest, self.largest)


class _Weibull(_Model):
    kind: Literal["weibull"] = "weibull"
    capacity: int
    scale: float
    shape: float

    def build(self) -> Distribution:
        return Weibull(self.capacity, self.scale, self.shape)


class _Empirical(_Model):
    kind: Literal["empirical"] = "empirical"
    capacity: int
    smallest: _Whole
    counts: Annotated[list[Annotated[int, Field(ge=0)]], Field(fail_fast=True)]

    def build(self) -> Distribution:
        require_count("the sum of the counts", sum(self.counts), most=MAX_ITEMS)
        sizes = self.smallest + np.arange(len(self.counts))
        return Empirical(np.repeat(sizes, self.counts), self.capacity)


class _Document(_Model):
    format: str | None = FORMAT.name
    version: int = FORMAT.version


class _Matrix(_Document):
    kind: Literal["matrix"] = "matrix"
    distribution: Annotated[_Uniform | _Weibull | _Empirical, Field(discriminator="kind")]
    ties: Ties
    acceptance: float
    crowd: int | None
    scores: Annotated[list[_Wholes], Field(fail_fast=True)]

    def build(self) -> PolicyMatrix:
        if len(set(map(len, self.scores))) != 1:
            raise InputError("the rows of scores must be equally long")
        options = self.model_dump(include={"ties", "acceptance", "crowd"})
        return PolicyMatrix(self.distribution.build(), np.array(self.scores), **options)


class _Tree(_Document):
    kind: Literal["tree"] = "tree"
    expression: str

    def build(self) -> TreePolicy:
        return TreePolicy(self.expression)


class _Parameters(_Model):
    n_clusters: int
    n_restarts: int
    ties: Ties
    acceptance: float
    crowd: int | None
    n_items: int
    record_share: float
    random_state: int | None


class _Cluster(_Model):
    selected: bool
    center: Annotated[list[float], Field(min_length=6, max_length=6)]


class _Apprentice(_Document):
    kind: Literal["apprentice"] = "apprentice"
    parameters: _Parameters
    clusters: Annotated[list[_Cluster], Field(min_length=1, max_length=10_000)]

    def build(self) -> Apprentice:
        from deap_transfer.binpacking.apprentice import Apprentice

        apprentice = Apprentice(**self.parameters.model_dump())
        apprentice._check_parameters()
        apprentice.cluster_centers_ = np.array([cluster.center for cluster in self.clusters])
        apprentice.selected_ = np.array([cluster.selected for cluster in self.clusters])
        return apprentice


_ANY_DOCUMENT: Any = Annotated[_Matrix | _Tree | _Apprentice, Field(discriminator="kind")]


def save(thing: PolicyMatrix | TreePolicy | Apprentice, path: StrPath) -> None:
    """Write a policy or a fitted apprentice, atomically."""
    write_atomically(path, _document(thing).model_dump_json() + "\n")


def load(path: StrPath) -> PolicyMatrix | TreePolicy | Apprentice:
    """Read whatever `save` wrote."""
    return FORMAT.read(path, lambda data: validate(_ANY_DOCUMENT, data).build())


def load_policy(path: StrPath) -> PolicyMatrix | TreePolicy:
    """Read what `PolicyMatrix.save` or `TreePolicy.save` wrote."""
    policy = load(path)
    if not isinstance(policy, PolicyMatrix | TreePolicy):
        raise InputError("this is an apprentice, not a policy; use Apprentice.load", path)
    return policy


def _document(thing: PolicyMatrix | TreePolicy | Apprentice) -> _Document:
    if isinstance(thing, TreePolicy):
        return _Tree(expression=thing.expression)
    if isinstance(thing, PolicyMatrix):
        return _Matrix(
            distribution=_described(thing.distribution),
            scores=thing.scores.tolist(),
            **_plain({"ties": thing.ties, "acceptance": thing.acceptance, "crowd": thing.crowd}),
        )
    parameters = _plain(thing.get_params())
    if not isinstance(parameters["random_state"], int):
        parameters["random_state"] = None
    pairs = zip(thing.selected_.tolist(), thing.cluster_centers_.tolist(), strict=True)
    clusters = [_Cluster(selected=selected, center=center) for selected, center in pairs]
    return _Apprentice(parameters=_Parameters(**parameters), clusters=clusters)


def _described(distribution: Distribution) -> _Uniform | _Weibull | _Empirical:
    match distribution:
        case UBP():
            return _Uniform(**_plain(asdict(distribution)))
        case Weibull():
            return _Weibull(**_plain(asdict(distribution)))
        case Empirical(capacity=capacity, smallest=smallest, counts=counts):
            return _Empirical(capacity=capacity, smallest=smallest, counts=counts.tolist())
    raise InputError(
        f"only a matrix for UBP, Weibull or Empirical can be saved, not {distribution}"
    )


def _plain(fields: dict) -> dict:
    """Turn NumPy's scalars into Python's."""
    return {k: v.item() if isinstance(v, np.generic) else v for k, v in fields.items()}
