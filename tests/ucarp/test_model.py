"""Hand-worked days, for the parts of the model that the reference outputs do not reach."""

import math
from dataclasses import replace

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


def one_way(tail, head, cost, demand=None):
    return ucarp.Edge(tail, head, cost, demand, one_way=True)


def test_terminals_measure_along_one_way_streets():
    ring = make(
        [one_way(1, 2, 1, 1), one_way(2, 3, 2), one_way(3, 4, 4, 2), one_way(4, 1, 8)], 10, 2
    )
    seen = []

    def spy(arc):
        seen.append((arc.CFH, arc.CFD, arc.CR, arc.CTD, arc.CTT1, arc.CFR1))
        return arc.CFH

    day = ucarp.Sample(ring.demand, ring.cost)
    routes = ucarp.simulate(ring, spy, day)
    # Vehicle 1 weighs both tasks. Then vehicle 2 weighs (3, 4), while 1 will be free at node 2.
    assert seen == [(0, 0, 0, 14, 2, 0), (3, 3, 0, 8, 8, 3), (3, 3, 0, 8, 0, 2)]
    assert [route.nodes for route in routes] == [[1, 2, 3, 4, 1]] * 2
    seen.clear()
    ucarp.simulate(ring, spy, day, vehicles=1)
    assert seen[-1] == (2, 3, 14, 8, 0, math.inf)


def test_a_detour_obeys_one_way_streets():
    edges = [(1, 2, 1), (2, 3, 1), one_way(3, 2, 1), one_way(1, 3, 9), (3, 4, 1, 1)]
    (route,) = drive(make(edges), cost=[1, CLOSED, 1, 9, 1])
    assert route.nodes == [1, 2, 1, 3, 4, 3, 2, 1]


def test_a_one_way_street_into_a_dead_end_is_closed_at_its_entrance():
    edges = [one_way(1, 2, 1), one_way(2, 3, 1), (1, 3, 5), (3, 4, 1, 1)]
    (route,) = drive(make(edges), cost=[1, CLOSED, 5, 1])
    assert route.nodes == [1, 3, 4, 3, 1]


def test_a_sampled_closure_needs_a_way_round_in_each_direction():
    ring = make(
        [(1, 2, 1, 1), one_way(1, 2, 2), one_way(2, 3, 3), one_way(3, 1, 4), one_way(1, 3, 5)]
    )
    day = ring.with_uncertainty(closure_probability=1).sample(1)[0]
    assert day.cost.tolist() == [CLOSED, 2, 3, 4, CLOSED]


@pytest.mark.parametrize(
    ("ends", "fault"), [((2, 3), "left for the depot$"), ((3, 2), "reached from the depot$")]
)
def test_a_street_that_cannot_be_reached_or_left_is_named(ends, fault):
    street = ucarp.Edge(*ends, 1, 1, one_way=True, name="Mill Lane")
    with pytest.raises(dt.InputError, match=f"'Mill Lane', is a task that cannot be {fault}"):
        make([(1, 2, 1, 1), street])


def test_a_generated_town_with_one_way_streets_is_the_same_town():
    plain, mixed = ucarp.generate_town(60), ucarp.generate_town(60, one_way=0.3)
    assert mixed.one_way.sum() == round(0.3 * mixed.n_edges)
    assert (np.sort(mixed.ends) == plain.ends).all()
    assert (mixed.demand == plain.demand).all()
    assert 0.5 < ucarp.generate_town(60, one_way=1).one_way.mean() < 1


def test_unloading_is_paid_for_each_load_brought_in():
    instance = replace(make([(1, 2, 1), (2, 3, 4, 15)], vehicles=2), unloading_cost=100)
    assert [route.cost for route in drive(instance)] == [2 * (10 + 100), 0]


def test_makespan_and_overtime():
    star = make([(1, 2, 3, 1), (1, 3, 5, 1)], vehicles=2)
    day = ucarp.Sample(star.demand, star.cost)
    assert drive(star).makespan == 10
    for policy in ("SC", lambda arc: arc.SC):
        assert ucarp.evaluate(star, policy, day, objective="makespan").item() == 10
        assert ucarp.evaluate(star, policy, day, shift=7).item() == 16 + 3
        assert ucarp.evaluate(star, policy, day, shift=5, overtime_price=2).item() == 16 + 2 * 6
        assert ucarp.evaluate(star, policy, day, 1, shift=10).item() == 16 + 6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"objective": "time"}, "cost or makespan"),
        ({"objective": "makespan", "shift": 5}, "cannot go with makespan"),
        ({"overtime_price": 2}, "needs a shift"),
        ({"shift": 0}, "positive number"),
        ({"shift": [4, 5]}, "positive number"),
    ],
)
def test_an_objective_that_makes_no_sense_is_refused(options, message):
    with pytest.raises(dt.InputError, match=message):
        ucarp.problem("town", **options)
