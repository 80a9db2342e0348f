"""Online bin packing: classic rules, policy matrices, their apprentice, and scoring trees."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from deap_transfer.binpacking.classic import BestFit, FirstFit, SumOfSquares
from deap_transfer.binpacking.comparison import compare
from deap_transfer.binpacking.genetic import MatrixSettings, evolve_matrix
from deap_transfer.binpacking.instance import Instance
from deap_transfer.binpacking.items import UBP, Distribution, Empirical, Weibull
from deap_transfer.binpacking.limit import fullness_limit
from deap_transfer.binpacking.live import Packer
from deap_transfer.binpacking.matrix import PolicyMatrix
from deap_transfer.binpacking.packer import Packing, Policy, pack
from deap_transfer.binpacking.plain import pack_plainly
from deap_transfer.binpacking.pretrained import Pretrained, library
from deap_transfer.binpacking.readers import read_instances
from deap_transfer.binpacking.scoring import TreePolicy, primitive_set
from deap_transfer.binpacking.training import problem, train

if TYPE_CHECKING:
    from deap_transfer.binpacking.apprentice import Apprentice
    from deap_transfer.binpacking.storage import load_policy

__all__ = [
    "UBP",
    "Apprentice",
    "BestFit",
    "Distribution",
    "Empirical",
    "FirstFit",
    "Instance",
    "MatrixSettings",
    "Packer",
    "Packing",
    "Policy",
    "PolicyMatrix",
    "Pretrained",
    "SumOfSquares",
    "TreePolicy",
    "Weibull",
    "compare",
    "evolve_matrix",
    "fullness_limit",
    "library",
    "load_policy",
    "pack",
    "pack_plainly",
    "primitive_set",
    "problem",
    "read_instances",
    "train",
]

# scikit-learn and pydantic take longer to import than most packing takes.
_ON_FIRST_USE = {"Apprentice": "apprentice", "load_policy": "storage"}


def __getattr__(name: str) -> Any:
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_ON_FIRST_USE[name]}"), name)


def __dir__() -> list[str]:
    return __all__
