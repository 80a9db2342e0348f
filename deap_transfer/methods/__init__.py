"""Transfer methods: each turns a recorded run into trees for another."""

from deap_transfer.methods.base import Method
from deap_transfer.methods.frequent_sub import FrequentSub
from deap_transfer.methods.full_tree import FullTree
from deap_transfer.methods.names import (
    check_method,
    make_method,
    method_names,
    needs_history,
    register_method,
)
from deap_transfer.methods.ppt import PPT
from deap_transfer.methods.sub_tree import SubTree

__all__ = [
    "PPT",
    "FrequentSub",
    "FullTree",
    "Method",
    "SubTree",
    "check_method",
    "make_method",
    "method_names",
    "needs_history",
    "register_method",
]
