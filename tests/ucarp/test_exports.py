import csv
import json
import math
import random
from pathlib import Path

import numpy as np
import pytest
from deap import gp

from deap_transfer import ucarp
from deap_transfer.errors import InputError
from deap_transfer.trees.randomness import seeded

SAMPLES = Path(__file__).parent / "samples"


@pytest.fixture
def routes():
    """One vehicle drives to its only task, serves it, and takes the short way home."""
    edges = [("yard", "=a", 2), ("=a", "b", 3, 1, 5), ("b", "yard", 4)]
    instance = ucarp.Instance.from_edges(edges, depot="yard", capacity=9, vehicles=2)
    return ucarp.simulate(instance, "CFH", ucarp.Sample(instance.demand, instance.cost))


def test_routes_as_csv(tmp_path, routes):
    ucarp.write_routes(routes, tmp_path / "routes.CSV")
    assert list(csv.reader((tmp_path / "routes.CSV").read_text().splitlines())) == [
        ["vehicle", "step", "from", "to", "edge", "served", "cost_so_far"],
        ["1", "1", "yard", "'=a", "1", "0.0", "2.0"],
        ["1", "2", "'=a", "b", "2", "1.0", "7.0"],
        ["1", "3", "b", "yard", "3", "0.0", "11.0"],
    ]


def test_routes_as_json(tmp_path, routes):
    ucarp.write_routes(routes, tmp_path / "routes.json")
    written = json.loads((tmp_path / "routes.json").read_text())
    assert written == json.loads((SAMPLES / "routes-v1.json").read_text())


def test_routes_need_a_known_suffix(tmp_path, routes):
    with pytest.raises(InputError, match=r"\.csv or \.json"):
        ucarp.write_routes(routes, tmp_path / "routes.xlsx")


@pytest.mark.parametrize(
    ("policy", "formula"),
    [
        ("nearest", "CFH"),
        ("sub(mul(10000, CFH), CTD)", "10000.0 * CFH - CTD"),
        ("sub(sub(CFH, CR), sub(SC, DC))", "CFH - CR - (SC - DC)"),
        ("div(add(CFH, CR), mul(SC, -0.5))", "(CFH + CR) / (SC * (-0.5))"),
        ("max(add(CFH, CR), min(RQ, DEM))", "max(CFH + CR, min(RQ, DEM))"),
    ],
)
def test_formulas(policy, formula):
    assert ucarp.to_formula(policy) == formula


def exported(policy):
    namespace = {}
    exec(ucarp.to_python(policy), namespace)
    return namespace["priority"]


def test_exported_python_has_the_values_of_deaps_own_compiler():
    pset = ucarp.primitive_set()
    awkward = [0.0, -0.0, 1.0, 0.1, 0.7, 1e16, 1e300, math.inf, -math.inf, math.nan]
    with seeded(0):
        for _ in range(200):
            tree = gp.PrimitiveTree(gp.genHalfAndHalf(pset, 0, 6))
            ours, theirs = exported(tree), gp.compile(tree, pset)
            for pool in (awkward, awkward[2:6], awkward[:5]):
                values = {name: random.choice(pool) for name in pset.arguments}
                np.testing.assert_equal(ours(**values), theirs(**values))


def test_exported_python_drives_the_same_routes():
    town = ucarp.load_instance("town")
    policies = [*ucarp.RULES, "min(div(CFR1, RQ1), sub(inf, CTT1))", "0.5"]
    np.testing.assert_array_equal(
        ucarp.evaluate(town, map(exported, policies), town.sample(1)),
        ucarp.evaluate(town, policies, town.sample(1)),
    )


def test_a_tree_too_deep_for_pythons_parser_is_exported():
    nodes = ucarp.primitive_set().mapping
    tree = gp.PrimitiveTree([nodes["add"], nodes["CR"]] * 300 + [nodes["CFH"]])
    assert exported(tree)(CFH=0.5, CR=1) == 300.5


def test_a_foreign_function_is_refused():
    pset = ucarp.primitive_set()
    pset.addPrimitive(math.sin, 1)
    with pytest.raises(InputError, match="'sin'"):
        ucarp.to_python(gp.PrimitiveTree.from_string("sin(CFH)", pset))
