"""Hand-worked days, for the parts of the model that the reference outputs do not reach."""

import math

import numpy as np
import pytest

import deap_transfer as dt
from deap_transfer import ucarp

CLOSED = math.inf


def make(edges, capacity=10, vehicles=1):
    return ucarp.Instance.from_edges(edges, depot=1, capacity=capacity, vehicles=vehicles)


def drive(instance, policy="CFH", demand=None, cost=None):
    """The routes, once the compiled simulator has agreed on their cost."""
    day = ucarp.Samples(
        instance.demand if demand is None else demand, instance.cost if cost is None else cost
    )
    routes = ucarp.simulate(instance, policy, day[0])
    assert ucarp.evaluate(instance, [policy], day).item() == routes.total_cost
    return routes


def test_a_task_can_fail_twice():
    instance = make([(1, 2, 1), (2, 3, 4, 8, 10)])
    (route,) = drive(instance, demand=[0, 25], cost=[1, 5])
    assert route.nodes == [1, 2, 3, 2] * 3 + [1]
    assert [share for share in route.served if share] == pytest.approx([0.4, 0.4, 0.2])
    # Serving 10; the unserved shares 0.6 + 0.6 + 0.8 of 5; three times 1 out and 6 back.
    assert route.cost == pytest.approx(10 + 2 * 5 + 3 * 7)


def test_a_closed_road_is_found_at_its_end_and_driven_round():
    instance = make([(1, 2, 1), (2, 3, 1), (1, 3, 5), (3, 4, 1, 1)])
    (route,) = drive(instance, cost=[1, CLOSED, 5, 1])
    assert route.nodes == [1, 2, 1, 3, 4, 3, 1]
    assert route.cost == 14


def test_what_one_vehicle_finds_closed_the_others_avoid():
    edges = [(1, 2, 1), (2, 3, 1), (1, 3, 9), (3, 4, 1, 1), (1, 5, 3, 1), (3, 6, 1, 1)]
    routes = drive(make(edges, vehicles=2), "sub(0.0, CFH)", cost=[1, CLOSED, 9, 1, 3, 1])
    # The first finds it at time 1. The second sets out for node 6 at time 6, and never tries it.
    assert [route.nodes for route in routes] == [[1, 2, 1, 3, 4, 3, 1], [1, 5, 1, 3, 6, 3, 1]]


def test_a_closed_task_is_served_and_its_unserved_share_costs_the_expected():
    instance = make([(1, 2, 4, 5, 6), (1, 2, 7)])
    (route,) = drive(instance, demand=[20, 0], cost=[CLOSED, 7])
    assert route.edges == [0, 1, 0, 1]
    assert route.cost == 2 * (0.5 * 6 + 0.5 * 4 + 7)


def test_the_first_listed_of_the_cheapest_parallel_edges_is_taken():
    instance = make([(1, 2, 3), (2, 1, 2), (1, 2, 2), (2, 2, 1, 0)])
    (route,) = drive(instance, cost=[0.1, 5, 0.2, 1])
    assert (route.edges, route.served, route.cost) == ([1, 3, 1], [0, 1, 0], 11)


def test_free_roads_do_not_make_a_vehicle_circle():
    instance = make([(1, 2, 0), (2, 3, 0), (1, 3, 0), (3, 4, 2), (4, 5, 1, 1)])
    (route,) = drive(instance)
    assert route.nodes == [1, 3, 4, 5, 4, 3, 1]


def test_decimal_costs_tie_as_whole_ones_do():
    edges = [(1, 2, 1, 1), (2, 4, 2, 1), (1, 4, 3, 1), (4, 3, 7, 1), (3, 2, 9, 1), (3, 5, 6, 1)]
    for policy in ("CFH", "CTD", "sub(CTT1, CFH)", "RQ1"):
        whole = drive(make(edges, 2, 1), policy)
        tenths = drive(make([(a, b, cost / 10, d) for a, b, cost, d in edges], 2, 1), policy)
        assert [route.nodes for route in tenths] == [route.nodes for route in whole]


def test_the_terminals_of_a_decision():
    edges = [(1, 2, 2, 3), (2, 3, 4, 5, 9), (3, 4, 1, 2), (1, 5, 7, 6)]
    seen = []

    def spy(arc):
        seen.append(vars(arc))
        return arc.CFH

    ucarp.simulate(make(edges, vehicles=2), spy, make(edges).sample(1)[0])
    # Vehicle 1 has chosen and served (1, 2). Vehicle 2, at the depot, now weighs (2, 3).
    view = seen[8]
    load = view.pop("RQ1")
    assert view == {
        "CFH": 2, "CFD": 2, "CR": 0, "CTD": 6, "DEM": 5, "SC": 9, "DC": 4, "RQ": 10, "FULL": 0,
        "FRT": 0.75, "FUT": 0.75, "CTT1": 0, "DEM1": 2, "CFR1": 0,
    }  # fmt: skip
    assert load == 10 - make(edges).sample(1).demand[0, 0]


def test_the_path_scanning_rules_are_nearest_first_then_their_tie_break():
    town = ucarp.load_instance("town")
    tie_breaks = {
        "nearest": lambda arc: 0,
        "ps1": lambda arc: -arc.CTD,
        "ps2": lambda arc: arc.CTD,
        "ps3": lambda arc: -arc.DEM / arc.SC,
        "ps4": lambda arc: arc.DEM / arc.SC,
        "ps5": lambda arc: -arc.CTD if arc.FULL < 0.5 else arc.CTD,
    }
    assert tie_breaks.keys() == ucarp.RULES.keys()
    samples = town.sample(3)
    for name, tie_break in tie_breaks.items():

        def exact(arc, tie_break=tie_break):
            return round(arc.CFH * 10**6) * 10**18 + round(tie_break(arc) * 10**9)

        costs = ucarp.evaluate(town, [name.upper(), exact], samples)
        assert (costs[0] == costs[1]).all()


def test_samples_have_the_stated_distribution():
    instance = make([(1, 2, 10, 4), (2, 3, 50), (1, 3, 5, 8)])
    days = instance.sample(20_000, seed=1)
    assert days.demand.mean(axis=0) == pytest.approx([4, 0, 8], rel=0.01)
    assert days.demand.std(axis=0) == pytest.approx([0.8, 0, 1.6], rel=0.03)
    assert days.cost.std(axis=0) == pytest.approx([2, 10, 1], rel=0.03)
    assert instance.with_uncertainty(demand_sd=1).sample(200).demand[:, 0].min() == 0
    assert (instance.sample(3, seed=1).cost == days.cost[:3]).all()


def test_roads_close_in_file_order_unless_that_splits_the_network():
    ring = make([(1, 2, 1, 1), (2, 3, 2, 1), (3, 1, 3, 1), (3, 4, 4, 1), (2, 1, 5)])
    day = ring.with_uncertainty(closure_probability=1).sample(1)[0]
    assert day.cost.tolist() == [CLOSED, CLOSED, 3, 4, 5]


@pytest.mark.parametrize(
    ("demand", "cost", "message"),
    [
        ([0, 1], [CLOSED, 1], r"edge \(2, 3\) is a task that closed roads cut off"),
        ([0, np.nan], [1, 1], "demand of nan"),
        ([0, 1e300], [1, 1], "demand of 1e"),
        ([0, 1], [-1, 1], "cost of -1"),
        ([0, 1, 1], [1, 1, 1], "have 3 edges"),
    ],
)
def test_a_sample_that_cannot_be_simulated_is_refused(demand, cost, message):
    with pytest.raises(dt.InputError, match=message):
        ucarp.evaluate(make([(1, 2, 1), (2, 3, 1, 1)]), ["CFH"], ucarp.Samples(demand, cost))


def test_an_unreachable_task_and_an_empty_fleet_are_refused():
    with pytest.raises(dt.InputError, match=r"line 7: edge \(3, 4\) is a task that cannot be"):
        make([(1, 2, 1, 1), ucarp.Edge(3, 4, 1, 1, line=7)])
    instance = make([(1, 2, 1, 1), (3, 4, 1)])
    assert drive(instance).total_cost == 2
    with pytest.raises(dt.InputError, match="vehicles must be a whole number of at least 1"):
        ucarp.evaluate(instance, ["CFH"], instance.sample(1), vehicles=0)
