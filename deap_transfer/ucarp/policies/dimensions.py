"""A typed primitive set whose policies decide alike in any units of cost and of demand."""

from __future__ import annotations

from deap import gp

from deap_transfer.kernel.functions import FUNCTIONS, _uniform
from deap_transfer.ucarp.policies.primitives import DEFAULT_TERMINALS


class Cost:
    """A quantity in the instance's unit of cost."""


class Demand:
    """A quantity in the instance's unit of demand."""


class Ratio:
    """A pure number."""


_DIMENSIONS = {Demand: ("DEM", "DEM1", "RQ", "RQ1"), Ratio: ("FRT", "FUT", "FULL")}


def unit_free_set() -> gp.PrimitiveSetTyped:
    """Return the symbols of `primitive_set`, typed so that every policy is a cost.

    Only like quantities are added, compared or divided, and only a pure number multiplies. A
    change of units then multiplies all priorities by one factor, and changes no decision. A cost
    is never divided by a pure number, since dividing by zero gives 1 in any unit.
    """
    of = {name: dimension for dimension, names in _DIMENSIONS.items() for name in names}
    pset = gp.PrimitiveSetTyped("policy", [of.get(name, Cost) for name in DEFAULT_TERMINALS], Cost)
    pset.renameArguments(**{f"ARG{n}": name for n, name in enumerate(DEFAULT_TERMINALS)})
    for dimension in (Cost, Demand, Ratio):
        for name in ("add", "sub", "min", "max"):
            pset.addPrimitive(FUNCTIONS[name], [dimension, dimension], dimension, name)
        pset.addPrimitive(FUNCTIONS["mul"], [dimension, Ratio], dimension, "mul")
        pset.addPrimitive(FUNCTIONS["div"], [dimension, dimension], Ratio, "div")
    pset.addEphemeralConstant("ERC", _uniform, Ratio)
    return pset
