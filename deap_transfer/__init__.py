"""Transfer learning for DEAP: record a GP run and seed the next one from it."""

from deap_transfer.archive import Archive, Target
from deap_transfer.errors import InputError, TransferWarning
from deap_transfer.methods import (
    PPT,
    FrequentSub,
    FullTree,
    Method,
    SubTree,
    make_method,
    register_method,
)
from deap_transfer.parsing import parse
from deap_transfer.population import init_population
from deap_transfer.problem import Problem
from deap_transfer.settings import Settings
from deap_transfer.training import Result, train

__all__ = [
    "PPT",
    "Archive",
    "FrequentSub",
    "FullTree",
    "InputError",
    "Method",
    "Problem",
    "Result",
    "Settings",
    "SubTree",
    "Target",
    "TransferWarning",
    "init_population",
    "make_method",
    "parse",
    "register_method",
    "train",
]
