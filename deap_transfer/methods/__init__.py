"""Transfer methods: each turns a recorded run into trees for another."""

from deap_transfer.methods.auto import Auto
from deap_transfer.methods.base import Method
from deap_transfer.methods.best_gen import BestGen
from deap_transfer.methods.code_fragments import CodeFragments
from deap_transfer.methods.common_subtrees import CommonSubtrees
from deap_transfer.methods.contrib_sub import ContribSub
from deap_transfer.methods.expressions import Expressions
from deap_transfer.methods.feature_weights import FeatureWeights
from deap_transfer.methods.frequent_sub import FrequentSub
from deap_transfer.methods.full_tree import FullTree
from deap_transfer.methods.graft import Graft
from deap_transfer.methods.gtl import GTL
from deap_transfer.methods.names import (
    check_method,
    make_method,
    method_names,
    needs_history,
    register_method,
)
from deap_transfer.methods.ppt import PPT
from deap_transfer.methods.screened import Screened
from deap_transfer.methods.sub_tree import SubTree

__all__ = [
    "GTL",
    "PPT",
    "Auto",
    "BestGen",
    "CodeFragments",
    "CommonSubtrees",
    "ContribSub",
    "Expressions",
    "FeatureWeights",
    "FrequentSub",
    "FullTree",
    "Graft",
    "Method",
    "Screened",
    "SubTree",
    "check_method",
    "make_method",
    "method_names",
    "needs_history",
    "register_method",
]
