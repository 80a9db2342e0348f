"""Making plans."""

import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from deap_transfer import InputError, ucarp
from deap_transfer.trees.randomness import seeded
from tests.ucarp.making import random_instance

QUICK = {"effort": 0.1, "threads": 1}


@pytest.fixture(scope="module")
def town():
    return ucarp.load_instance("town").with_uncertainty(demand_sd=0.5)


@pytest.fixture(scope="module")
def plan(town):
    return ucarp.plan(town, **QUICK)


def means(instance, policies, **options):
    days = ucarp.held_out_samples(instance, 200)
    return ucarp.evaluate(instance, policies, days, **options).mean(axis=1)


def test_the_fixed_plan_solves_a_certain_problem_with_one_way_streets():
    # Two loops at the depot, each exactly one load. Every street is driven once.
    loops = [(0, 1), (1, 2), (2, 0), (0, 3), (3, 4), (4, 0)]
    edges = [ucarp.Edge(a, b, 2, 0.1, one_way=a < 3) for a, b in loops]
    instance = ucarp.Instance.from_edges(edges, depot=0, capacity=0.3 + 1e-12, vehicles=2)
    instance = instance.with_uncertainty(demand_sd=0, cost_sd=0)
    plans = ucarp.fixed_plan(instance), ucarp.plan(instance, effort=0.05)
    assert plans[0].loading == 1
    assert means(instance, plans).tolist() == [12, 12]


def test_a_plan_beats_the_fixed_one_and_keeps_the_fleet_at_work(town, plan):
    policies = [plan, replace(plan, tree="LEAVE"), ucarp.fixed_plan(town, effort=0.3), "ps1"]
    with_tree, kept_to, fixed, rule = means(town, policies)
    assert with_tree < 0.99 * kept_to
    assert with_tree < 0.98 * fixed < 0.9 * rule
    makespans = means(town, policies, objective="makespan")
    assert makespans[0] < makespans[-1]


@pytest.mark.parametrize(("seed", "spare"), [(1, 1), (2, 2), (3, 3)])
def test_no_fleet_makes_a_plan_dearer_or_longer_than_the_fixed_one(seed, spare):
    village = ucarp.generate_town(10, 2, seed=seed, one_way=0.3)
    old, size = ucarp.plan(village, 6, **QUICK), 2 * spare
    plans = [ucarp.plan(village, size, source=source, **QUICK) for source in (None, old)]
    for objective in ("cost", "makespan"):
        policies = [ucarp.fixed_plan(village, size, **QUICK), *plans]
        fixed, *others = means(village, policies, vehicles=size, objective=objective)
        assert max(others) <= 1.002 * fixed


def test_of_plans_of_equal_cost_the_shorter_day_wins_and_drivers_keep_their_rounds():
    # One trip holds all four dead ends, and costs what four trips do.
    edges = [(0, end, 10, 1) for end in range(1, 5)]
    star = ucarp.Instance.from_edges(edges, depot=0, capacity=99, vehicles=4)
    plan = ucarp.plan(star, **QUICK)
    assert (list(map(len, plan.routes)), plan.tree) == ([1, 1, 1, 1], "LEAVE")


def test_the_fixed_plan_pairs_tasks_that_share_a_trip_far_from_the_depot():
    # Each far branch is one load of two tasks, and the file lists them apart.
    roads = [(0, branch, 1000) for branch in range(1, 9)]
    tasks = [
        (b, 10 * twig + b, 1, 4.6 + 0.1 * b * twig % 0.4) for twig in (1, 2) for b in range(1, 9)
    ]
    tree = ucarp.Instance.from_edges(roads + tasks, depot=0, capacity=10, vehicles=8)
    tree = tree.with_uncertainty(demand_sd=0, cost_sd=0)
    assert means(tree, ucarp.fixed_plan(tree, effort=0.3)).item() == 8 * 2004


def test_a_hard_shift_is_kept_on_other_days_by_the_fleet_that_is_found():
    town = ucarp.load_instance("town")
    plan = ucarp.plan(town, shift=400, hard_shift=True, **QUICK)
    days, size = ucarp.held_out_samples(town), len(plan.routes)
    both = [plan, replace(plan, tree="LEAVE")]
    assert (ucarp.evaluate(town, both, days, size, objective="makespan") > 400).mean(1).max() < 0.05
    with pytest.raises(InputError, match=f"one for {size} vehicles"):
        ucarp.plan(town, size - 1, shift=400, hard_shift=True, **QUICK)


@pytest.mark.parametrize("seed", range(3))
def test_twice_the_fleet_that_keeps_a_hard_shift_is_not_refused(seed):
    plan = ucarp.plan("town", 14, shift=335, hard_shift=True, seed=seed, **QUICK)
    assert sum(map(bool, plan.routes)) <= 7


def test_a_shift_is_refused_on_lengths():
    town = ucarp.load_instance("town", unit="km")
    for use in (
        ucarp.plan,
        ucarp.problem,
        lambda *a, **k: ucarp.evaluate(*a, "ps1", town.sample(1), **k),
    ):
        with pytest.raises(InputError, match="a shift is a time"):
            use(town, shift=480)
    assert ucarp.in_minutes(town, speed=30).cost == pytest.approx(2 * town.cost)


def test_the_fixed_plan_is_a_baseline_of_the_problem():
    small = ucarp.load_instance(Path(__file__).parent / "samples/village.dat")
    costs = ucarp.evaluate(small, ucarp.fixed_plan(small, 2), ucarp.held_out_samples(small), 2)
    assert ucarp.problem(small, 2).baselines["fixed-plan"]() == pytest.approx(costs.mean())


def test_one_seed_gives_one_plan_whatever_the_threads(town, plan):
    assert ucarp.plan(town, **QUICK | {"threads": 3}) == plan
    assert ucarp.plan(town, seed=1, **QUICK) != plan


@pytest.mark.parametrize("goal", [{"objective": "makespan"}, {"shift": 260, "overtime_price": 9}])
def test_a_plan_is_made_for_its_objective(town, plan, goal):
    for_it, for_cost = means(town, [ucarp.plan(town, **goal, **QUICK), plan], **goal)
    assert for_it < for_cost


def test_replanning_is_no_worse_than_the_old_routes(town, plan):
    edges = [town.edge(edge) for edge in reversed(range(town.n_edges))]
    edges = [edge if edge.demand else edge._replace(demand=5) for edge in edges]
    depot = town.nodes[town.depot]
    changed = ucarp.Instance.from_edges(edges, depot=depot, capacity=town.capacity, vehicles=4)
    new = ucarp.plan(changed, source=plan, **QUICK)
    assert (len(new.routes), sum(map(len, new.routes))) == (4, 35)
    assert np.less_equal(*means(changed, [new, plan]))


def test_recorded_days_shape_the_plan_and_the_test_days_do_not(town):
    days = town.sample(30, 1)
    days.demand *= 1.3
    plan = ucarp.plan(town, days=days, **QUICK)
    expected = sum(stop.demand[0] for route in plan.routes for stop in route)
    assert expected == pytest.approx(days.demand[:24].sum() / 24)
    days.demand[24:] = 1
    assert ucarp.plan(town, days=days, **QUICK) == plan


@pytest.mark.parametrize("seed", range(6))
def test_awkward_networks_are_planned(seed):
    with seeded(seed):
        instance = random_instance(random)
    plan = ucarp.plan(instance, effort=0.02, threads=1)
    assert sum(map(len, plan.routes)) == instance.n_tasks
    assert np.isfinite(means(instance, plan))


def test_too_large_a_network_and_bad_arguments_are_refused():
    edges = [(node, node + 1, 1, 1) for node in range(1001)]
    with pytest.raises(InputError, match=r"1,001 tasks.* use retrain"):
        ucarp.plan(ucarp.Instance.from_edges(edges, depot=0, capacity=99, vehicles=9))
    for name, value in {"effort": 0, "source": "runs/a", "seed": -1, "vehicles": 0}.items():
        with pytest.raises(InputError, match=name):
            ucarp.plan("town", **{name: value})
