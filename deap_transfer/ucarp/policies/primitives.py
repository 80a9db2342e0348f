"""The terminals that a routing policy sees, and DEAP's primitive set of them."""

from __future__ import annotations

from collections.abc import Sequence

from deap import gp

from deap_transfer.errors import InputError
from deap_transfer.kernel import Language, Varies, arithmetic_set

TERMINALS = {
    "CFH": Varies.BY_BOTH,  # cost from here to the task
    "CFR1": Varies.BY_BOTH,  # cost from the closest other vehicle that has room for it
    "CR": Varies.BY_DECISION,  # cost from here to the depot, to refill
    "CTD": Varies.BY_CANDIDATE,  # cost from the task to the depot
    "CTT1": Varies.BY_BOTH,  # cost from the task to the closest remaining task
    "DEM": Varies.BY_CANDIDATE,  # expected demand
    "DEM1": Varies.BY_BOTH,  # expected demand of that closest task
    "FRT": Varies.BY_DECISION,  # fraction of the tasks that remain
    "FUT": Varies.BY_DECISION,  # fraction of the tasks that are unassigned
    "FULL": Varies.BY_DECISION,  # load over capacity
    "RQ": Varies.BY_DECISION,  # remaining capacity
    "RQ1": Varies.BY_BOTH,  # remaining capacity of the closest other vehicle
    "SC": Varies.BY_CANDIDATE,  # serving cost
    "DC": Varies.BY_CANDIDATE,  # expected deadheading cost
    "CFD": Varies.BY_CANDIDATE,  # cost from the depot to the task
}
# The paper's Table II lacks CFD, though its example tree has it.
DEFAULT_TERMINALS = tuple(name for name in TERMINALS if name != "CFD")
LANGUAGE = Language(TERMINALS)


def primitive_set(terminals: Sequence[str] = DEFAULT_TERMINALS) -> gp.PrimitiveSet:
    """Return a new primitive set for routing policies.

    It has `add`, `sub`, `mul`, protected `div`, `min` and `max`, the constant `ERC`, and the
    `terminals` as its arguments: by default the paper's, which are all but `CFD`.
    """
    require_terminals(terminals)
    return arithmetic_set("policy", terminals)


def require_terminals(names: Sequence[str]) -> None:
    """Refuse a name that the simulators have no value for."""
    for name in names:
        if name not in TERMINALS:
            raise InputError(f"unknown terminal {name!r}; choose from {', '.join(TERMINALS)}")
