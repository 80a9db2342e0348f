"""`dt.compile` gives what `gp.compile` gives, from Python and inside Numba."""

import math
import operator
import pickle
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from functools import partial, reduce
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest
from deap import gp
from numba import njit
from numba.core.errors import TypingError

import deap_transfer as dt
from deap_transfer.trees.randomness import seeded

AWKWARD = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.5,
    -2.5,
    3.0,
    1e-300,
    -1e300,
    710.0,
    math.inf,
    -math.inf,
    math.nan,
]
ERRORS = (ZeroDivisionError, OverflowError, ValueError)


def protectedDiv(left, right):  # noqa: N802
    try:
        return left / right
    except ZeroDivisionError:
        return 1


def protected_log(x):
    return math.log(abs(x)) if abs(x) > 1e-9 else 0.0


def if_then_else(condition, a, b):
    return a if condition else b


def halvings(x):
    count = 0.0
    while 1 < x < 1e301:
        x, count = x / 2, count + 1
    return count


def untyped(*functions):
    pset = gp.PrimitiveSet("MAIN", 3)
    for number, (function, arity) in enumerate(functions):
        pset.addPrimitive(function, arity, f"f{number}")
    pset.addEphemeralConstant("constant", partial(random.uniform, -2, 2))
    pset.addTerminal(math.pi, "pi")
    return pset


def typed():
    pset = gp.PrimitiveSetTyped("MAIN", [float] * 3, bool)
    for function in (operator.and_, operator.or_, operator.xor):
        pset.addPrimitive(function, [bool, bool], bool)
    pset.addPrimitive(operator.not_, [bool], bool)
    pset.addPrimitive(operator.lt, [float, float], bool)
    pset.addPrimitive(operator.eq, [float, float], bool)
    pset.addPrimitive(operator.sub, [float, float], float)
    pset.addPrimitive(if_then_else, [bool, float, float], float)
    pset.addTerminal(True, bool)
    pset.addEphemeralConstant("whole", partial(random.randint, -2, 2), float)
    return pset


ARITHMETIC = [(operator.add, 2), (operator.sub, 2), (operator.mul, 2)]
SETS = {
    "tutorial": untyped(*ARITHMETIC, (protectedDiv, 2), (operator.neg, 1), (math.cos, 1)),
    "raising": untyped(*ARITHMETIC, (operator.truediv, 2), (math.exp, 1), (math.sqrt, 1)),
    "choices": untyped(
        *[(min, 2), (max, 3), (abs, 1), (protected_log, 1), (if_then_else, 3), (halvings, 1)],
        (lambda a, b, c, d: c if a <= b else d, 4),
    ),
    "numpy": untyped(
        *[(np.add, 2), (np.divide, 2), (np.maximum, 2), (np.sqrt, 1), (np.sign, 1)],
        (lambda a, b: np.where(a > 0, b, -b), 2),
    ),
    "typed": typed(),
}


@njit
def call(rule, a, b, c):
    return rule(a, b, c)


@njit
def argmin(rule, candidates):
    return rule.argmin(candidates)


def outcome(function, *arguments):
    try:
        with np.errstate(all="ignore"):
            return repr(float(function(*arguments)) + 0.0)
    except ERRORS:
        return "error"


def random_trees(pset, count):
    random.seed(0)
    return [gp.PrimitiveTree(gp.genHalfAndHalf(pset, 0, 4)) for _ in range(count)]


@pytest.mark.parametrize("name", SETS)
def test_random_trees_give_the_values_and_errors_of_deap_on_awkward_numbers(name):
    for tree in random_trees(pset := SETS[name], 150):
        theirs, ours = gp.compile(tree, pset), dt.compile(tree, pset)
        for _ in range(25):
            row = random.choices([*AWKWARD, *(random.gauss(0, 3) for _ in AWKWARD)], k=3)
            wanted = outcome(theirs, *row)
            assert outcome(ours, *row) == outcome(call, ours, *row) == wanted, (str(tree), row)


@pytest.mark.parametrize("name", ["tutorial", "choices", "typed"])
def test_argmin_is_the_first_lowest_row(name):
    for tree in random_trees(pset := SETS[name], 60):
        theirs, ours = gp.compile(tree, pset), dt.compile(tree, pset)
        rows = [random.choices([0.0, 1.0, -2.5, 7.0], k=3) for _ in range(random.randint(1, 11))]
        values = [theirs(*row) for row in rows]
        wanted = values.index(min(values))
        assert argmin(ours, np.array(rows)) == ours.argmin(rows) == wanted, (str(tree), rows)


def test_argmin_passes_over_nan_raises_pythons_errors_and_needs_rows():
    rule = dt.compile("f3(ARG0, ARG1)", SETS["raising"])
    rows = np.array([[math.nan, 1, 0], [4, 2, 0], [1, 2, 0], [1, 2, 0], [9, 1, 0], [1, 0, 0]])
    assert argmin(rule, rows[:5]) == rule.argmin(rows[:5]) == 2
    with pytest.raises(ZeroDivisionError):
        argmin(rule, rows)
    for wrong in (rows[:0], np.ones((3, 2))):
        with pytest.raises(ValueError, match="a number for each argument"):
            argmin(rule, wrong)


def test_a_simulator_is_compiled_once_for_all_trees_and_sets_and_takes_any_numbers():
    @njit
    def total(rule):
        return sum([rule(step, step > 1, np.float32(0.5)) for step in range(4)])

    assert total(dt.compile("f0(ARG0, f2(ARG1, ARG2))", SETS["tutorial"])) == 7
    assert total(dt.compile("f1(ARG0, ARG1, ARG2)", SETS["choices"])) == 6.5
    assert len(total.signatures) == 1


def test_a_tree_of_thousands_of_nodes_and_constants_runs():
    random.seed(1)
    pset = untyped(*ARITHMETIC[:2])
    tree = gp.PrimitiveTree(gp.genFull(pset, 11, 11))
    assert call(dt.compile(tree, pset), 1.5, -2.0, 0.25) == gp.compile(tree, pset)(1.5, -2.0, 0.25)


def test_a_rule_keeps_its_tree_and_follows_a_set_that_has_grown():
    pset = untyped(*ARITHMETIC)
    tree = dt.parse("f0(ARG0, ARG1)", pset)
    rule = dt.compile(tree, pset)
    tree[0] = pset.mapping["f2"]
    assert call(rule, 2.0, 3.0, 0.0) == call(pickle.loads(pickle.dumps(rule)), 2.0, 3.0, 0.0) == 5
    pset.addPrimitive(operator.neg, 1)
    assert call(dt.compile("neg(ARG0)", pset), 2.0, 3.0, 0.0) == -2


def test_a_primitive_that_cannot_be_compiled_is_named_and_still_works_from_python():
    pset = untyped((operator.add, 2), (lambda x: len(f"{x:.1f}"), 1))
    rule = dt.compile("f1(ARG0)", pset)
    assert rule(1.0, 0, 0) == 3
    with pytest.raises(dt.InputError, match="primitive f1 cannot be compiled; write it"):
        call(rule, 1.0, 0.0, 0.0)


def wrapped(angle):
    while angle > math.pi:
        angle -= 2 * math.pi
    return angle


def hidden_gamma(a):
    try:
        return math.gamma(a) if 100 < a < 150 else a
    except:  # noqa: E722 - as people write it
        return 1


@pytest.mark.parametrize(
    "function",
    [
        wrapped,
        hidden_gamma,
        lambda a: 1.0 if math.isclose(a, 120) else np.max([a, 2.0]) / np.float64(a),
    ],
)
def test_loops_and_rare_branches_are_right_or_refused(function):
    rule = dt.compile("f0(ARG0)", untyped((function, 1)))
    with suppress(dt.InputError) if function is hidden_gamma else nullcontext():
        assert [call(rule, x, 0.0, 0.0) for x in (120.0, 0.5)] == [function(120.0), function(0.5)]


def test_a_new_rule_sees_a_changed_global_and_a_whole_result_can_index():
    factor, pset = [2], gp.PrimitiveSetTyped("WHOLE", [int], int)
    pset.addPrimitive(lambda n: factor[0] * n, [int], int, "scaled")
    pick = njit(lambda rule: np.arange(10, 20)[rule(1)])
    assert pick(dt.compile("scaled(ARG0)", pset)) == 12
    factor[0] = 5
    assert pick(dt.compile("scaled(ARG0)", pset)) == 15


class Ceiling:
    def __init__(self, limits):
        self.limits = limits

    def __call__(self, x):
        return self.cut(x)

    @property
    def most(self):
        return self.limits.most

    def cut(self, x):
        return min(x, self.most)


def cut_at(limits, x):
    return min(x, limits.most)


@pytest.mark.parametrize(
    "primitive_with",
    [
        lambda limits: lambda x: limits.most if x > 100 else x,
        lambda limits: lambda x, limits=limits: cut_at(limits, x),
        lambda limits: partial(cut_at, limits),
        lambda limits: Ceiling(limits).cut,
        Ceiling,
        lambda limits: lambda x: min(x, vars(limits)["most"]),
    ],
)
def test_a_new_rule_sees_a_changed_number_wherever_its_primitive_keeps_it(primitive_with):
    limits = SimpleNamespace(most=100.0)
    pset = untyped((primitive_with(limits), 1))
    assert call(dt.compile("f0(ARG0)", pset), 500.0, 0.0, 0.0) == 100
    limits.most = 200.0
    assert call(dt.compile("f0(ARG0)", pset), 500.0, 0.0, 0.0) == 200


@pytest.mark.parametrize(
    ("source", "before", "after"),
    [
        ("def f(a): return held(a)", math.sin, math.cos),
        ("def f(a): return held(a)", lambda a: 2 * a, lambda a: 3 * a),
        ("def g(a): return a / held\ndef f(a): return g(a)", 2.0, 3.0),
        ("def f(a): return held if a > 100 else a", 1.0, 2.0),
        ("def f(a):\n while 1 < a < 1e9: a /= held\n return a", 2.0, 3.0),
        ("def f(a):\n while 1 < a < 1e9: a /= held[0]\n return a", np.full(2, 2), np.full(2, 3)),
    ],
)
def test_a_new_rule_sees_a_global_that_was_replaced(source, before, after):
    exec(source, module := {})
    pset = untyped((module["f"], 1))
    for module["held"] in (before, after):
        assert call(dt.compile("f0(ARG0)", pset), 500.0, 0.0, 0.0) == module["f"](500.0)


def test_a_primitive_of_whole_numbers_is_only_tried_on_those():
    weights, pset = (2,), gp.PrimitiveSetTyped("WHOLE", [int], int)

    def doubled(n):
        total, n = 0, abs(n)
        while n:  # which would never end for 1.3
            total, n = total + weights[0], n - 1
        return total

    pset.addPrimitive(doubled, [int], int)
    assert njit(lambda rule: rule(2))(dt.compile("doubled(ARG0)", pset)) == 4


def test_a_changed_number_is_seen_in_a_loop_over_a_second_whole_argument():
    config, pset = ModuleType("config"), gp.PrimitiveSetTyped("WHOLE", [int], int)
    config.steps = ModuleType("steps")

    def stepped(total, n):
        for _ in range(abs(n)):
            total += config.steps.size
        return total

    pset.addPrimitive(stepped, [int, int], int)
    at_two = njit(lambda rule: rule(2))
    for config.steps.size, expected in ((1, 4), (5, 12)):
        assert at_two(dt.compile("stepped(ARG0, ARG0)", pset)) == expected


def test_a_thread_can_run_a_new_rule_while_a_search_waits_for_it():
    limits = {"most": 100.0}
    pset = untyped((lambda a: min(a, limits["most"]), 1))

    def run():
        return call(dt.compile("f0(ARG0)", pset), 500.0, 0.0, 0.0)

    with ThreadPoolExecutor(1) as pool, seeded(0):
        assert run() == pool.submit(run).result(timeout=30) == 100


def test_a_long_sum_is_compiled():
    weights = [1 / number for number in range(1, 121)]

    def horner(a):
        return reduce(lambda total, weight: total * a + weight, weights)

    assert call(dt.compile("f0(ARG0)", untyped((horner, 1))), 0.3, 0.0, 0.0) == horner(0.3)


def test_a_loop_whose_formula_doubles_at_each_step_is_compiled():
    def logistic(a):
        for _ in range(30):
            a = 3 * a * (1 - a)
        return a

    assert call(dt.compile("f0(ARG0)", untyped((logistic, 1))), 0.3, 0.0, 0.0) == logistic(0.3)


def test_a_call_with_too_few_arguments_is_refused():
    with pytest.raises(TypingError, match="takes 3 numbers"):
        njit(lambda rule: rule(1.0))(dt.compile("ARG0", SETS["tutorial"]))


def test_a_rule_that_python_calls_loads_no_numba():
    code = (
        "import sys, deap_transfer as dt; from deap import gp; pset = gp.PrimitiveSet('P', 1);"
        "assert dt.compile('ARG0', pset)(2) == 2 and 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
