"""Plans as policies: hand-worked days, and the simulators and the dispatcher against each other."""

import csv
import json
import random
from dataclasses import replace
from itertools import groupby, pairwise, permutations, product
from operator import itemgetter
from pathlib import Path

import numpy as np
import pytest
from deap import gp
from hypothesis import given, settings
from hypothesis import strategies as st

from deap_transfer import InputError, ucarp
from deap_transfer.trees.randomness import seeded
from deap_transfer.ucarp.planning.annealing import anneal
from deap_transfer.ucarp.planning.options import FOLLOW, LANGUAGE, LOOK_AHEAD
from deap_transfer.ucarp.planning.policy import Stop, start_of
from deap_transfer.ucarp.planning.schedule import Shift, new_schedule, routes_of
from deap_transfer.ucarp.planning.values import tables_of
from deap_transfer.ucarp.sheets import task_rows
from tests.ucarp.making import random_instance
from tests.ucarp.test_dispatcher import drive

SAMPLE = Path(__file__).parent / "samples/plan-v1.json"


def by_hand(*routes, **options):
    stops = (tuple(Stop(*map(str, task[:2]), *task[2:]) for task in route) for route in routes)
    return ucarp.Plan(tuple(stops), **options)


def fork(**changes):
    """Two tasks in a row, far enough out that a failure costs 14 and a refill between them 2."""
    edges = [(0, 1, 1), (1, 2, 1, 4), (2, 0, 2), (2, 3, 4), (0, 3, 4), (3, 4, 2, 4)]
    return ucarp.Instance.from_edges(edges, **{"depot": 0, "capacity": 10, "vehicles": 1} | changes)


def day_of(instance, **demands):
    demand = instance.demand.copy()
    demand[[1, 5]] = demands.get("first", 4), demands.get("second", 4)
    return ucarp.Sample(demand, instance.cost)


def random_plan(instance):
    """Any routes, for any fleet, with a task left out now and then."""
    routes, twins = [[] for _ in range(random.randint(1, 4))], []
    for edge in range(instance.n_edges):
        ends = sorted(map(str, instance.edge(edge)[:2]))
        if instance.required[edge]:
            stop = Stop(*random.sample(ends, 2), twins.count(ends), random.random() < 0.3)
            random.choice(routes).append(stop)
        twins.append(ends)
    if instance.n_tasks > 3 and random.random() < 0.2:
        max(routes, key=len).pop()
    routes = tuple(tuple(random.sample(route, len(route))) for route in routes)
    if random.random() < 0.2:
        return ucarp.Plan(routes, loading=1.0)
    tree = str(gp.PrimitiveTree(gp.genHalfAndHalf(LANGUAGE.pset, 0, 3)))
    tree = random.choice([FOLLOW, LOOK_AHEAD, tree, tree])
    return ucarp.Plan(
        routes, tree, shift=Shift(20.0, 2.0, random.choice([0.0, 1.5])), balances=True
    )


def random_case(seed):
    with seeded(seed):
        instance = random_instance(random)
        return instance, random_plan(instance), instance.sample(2, seed)


@pytest.mark.parametrize(
    ("first", "nodes"), [(3, [0, 1, 2, 3, 4, 3, 0]), (7, [0, 1, 2, 0, 3, 4, 3, 0])]
)
def test_a_vehicle_refills_early_only_when_the_next_task_may_not_fit(first, nodes):
    instance, plan = fork(), by_hand([(1, 2), (3, 4)])
    (route,) = ucarp.simulate(instance, plan, day_of(instance, first=first))
    assert route.nodes == nodes


def test_the_sheet_gives_the_room_at_which_a_refill_pays():
    # A refill pays if the chance of a failure passes 2 / 12: 0.97 SD above the mean.
    first, second = task_rows(sheets := ucarp.driver_sheets(fork(), by_hand([(1, 2), (3, 4)])))
    assert first[:5] + first[-1:] == (1, 1, 1, 2, 2, "")
    assert float(second[-1]) == pytest.approx(4 + 0.97 * 0.8, abs=0.2)
    assert f"With less than {float(second[-1]):.4g} left, refill" in str(sheets)


@settings(max_examples=30)
@given(st.integers(0, 2**32))
def test_driving_the_saved_sheets_gives_their_cost_and_makespan(tmp_path_factory, seed):
    (instance, plan, _), file = random_case(seed), tmp_path_factory.getbasetemp() / "sheets.csv"
    (sheets := ucarp.driver_sheets(instance, plan)).save(file)
    depot, left, clocks = str(instance.nodes[instance.depot]), instance.demand.copy(), [0.0]
    with file.open(encoding="utf-8-sig") as rows:
        for _, steps in groupby(csv.DictReader(rows), itemgetter("vehicle")):
            here, load, clock = depot, 0.0, 0.0
            for step in steps:
                street = instance.edge(edge := int(step["street"]) - 1)
                ends = str(street.tail), str(street.head)
                assert (here, step["to"]) in ([ends] if street.one_way else [ends, ends[::-1]])
                taken = min(left[edge], instance.capacity - load) * (step["action"] == "serve")
                share = taken / street.demand if street.demand else step["action"] == "serve"
                clock += share * street.serving_cost + (1 - share) * street.cost
                here, load, left[edge] = step["to"], load + taken, left[edge] - taken
                if here == depot:
                    clock, load = clock + instance.unloading_cost * (load > 0), 0.0
            assert here == depot
            clocks.append(clock)
    assert left == pytest.approx(0 * left)
    assert [sum(clocks), max(clocks)] == pytest.approx(
        [sheets.routes.total_cost, sheets.routes.makespan]
    )
    assert str(sheets).count("Vehicle ") == len(clocks) - 1


def test_a_fixed_plan_keeps_its_trips_and_goes_to_the_depot_and_back_when_full():
    instance, day = fork(), day_of(fork(), first=7)
    one_trip = by_hand([(1, 2), (3, 4)], loading=1.0)
    assert ucarp.evaluate(instance, one_trip, day).item() == 14 + 12
    two_trips = by_hand([(1, 2), (3, 4, 0, True)], loading=0.5)
    assert ucarp.evaluate(instance, two_trips, day_of(instance)).item() == 4 + 12


def test_looking_ahead_hands_a_task_to_a_vehicle_with_room():
    edges = [(0, 1, 9), (1, 2, 1, 4), (2, 3, 1, 4), (1, 3, 1, 1), (0, 3, 11)]
    instance = ucarp.Instance.from_edges(edges, depot=0, capacity=10, vehicles=2)
    plan = by_hand([(1, 2), (2, 3)], [(1, 3)])
    instance = replace(instance, serving_cost=np.array([9, 1, 1, 3, 11.0]))
    day = ucarp.Sample(np.array([0, 9, 4, 1, 0]), instance.cost)
    # The first vehicle is nearly full after one task. This tree leaves the plan only with a load.
    tree = "add(mul(DELTA, FULL), mul(0.001, LEAVE))"
    kept, left = ucarp.evaluate(instance, [plan, replace(plan, tree=tree)], day).ravel()
    assert (kept, left) == (20 + 21 + 22, 20 + 23)


@pytest.mark.parametrize("sd", [0.2, 0.5])
def test_the_expected_cost_is_the_mean_of_simulated_days(sd):
    town = ucarp.load_instance("town").with_uncertainty(demand_sd=sd, cost_sd=0)
    tasks = [town.edge(edge)[:2] for edge in np.flatnonzero(town.required)]
    plan = by_hand(tasks[::2], tasks[1::2])
    simulated = ucarp.evaluate(town, plan, town.sample(3000, 0), 2).mean()
    expected = start_of(plan, town, 2).schedule.vehicles["ahead"].sum()
    assert expected == pytest.approx(simulated, 0.005)


@pytest.mark.parametrize("overload", [Shift(), Shift(9.0, 1.0, 2.0)], ids=["routes", "trips"])
def test_annealing_finds_the_only_way_round_one_way_loops(overload):
    # Each loop is one load, and is driven just once only if its streets are served in order.
    loops = [pairwise([0, *range(first, first + 7), 0]) for first in (1, 8, 15)]
    edges = [ucarp.Edge(a, b, 1, 1, one_way=True) for loop in loops for a, b in loop]
    instance = ucarp.Instance.from_edges(edges, depot=0, capacity=8.5, vehicles=3)
    tables, rng = tables_of(instance, instance.demand, np.zeros(24)), np.random.default_rng(0)
    shuffled = (2 * rng.permutation(24)).reshape(3, 8).tolist()
    schedule = new_schedule(tables, shuffled, Shift(8.0, 0.1, 1.0), overload=overload)
    anneal(tables, schedule, 1_000_000, 0.3, rng)
    assert sorted(routes_of(schedule)) == np.arange(0, 48, 2).reshape(3, 8).tolist()


@settings(max_examples=60)
@given(st.integers(0, 2**32))
def test_the_simulators_agree_and_serve_every_task_legally(seed):
    instance, plan, days = random_case(seed)
    for day, cost in zip(days, ucarp.evaluate(instance, plan, days)[0], strict=True):
        routes, served = ucarp.simulate(instance, plan, day), np.zeros(instance.n_edges)
        assert routes.total_cost == cost
        for route in routes:
            np.add.at(served, route.edges, route.served)
            assert route.nodes[-1] == instance.nodes[instance.depot]
            for step, edge in zip(pairwise(route.nodes), route.edges, strict=True):
                street = instance.edge(edge)
                assert step == street[:2] or (step[::-1] == street[:2] and not street.one_way)
        assert served == pytest.approx(instance.required * 1.0)


@settings(max_examples=20)
@given(st.integers(0, 2**32))
def test_the_dispatcher_which_never_gets_the_day_drives_the_same_routes(tmp_path_factory, seed):
    (instance, plan, (day, _)), rng = random_case(seed), random.Random(seed)
    file = tmp_path_factory.getbasetemp() / "planned-day.json"

    def sometimes_restored(dispatcher):
        if rng.random() > 0.03:
            return dispatcher
        dispatcher.save(file)
        dispatcher = ucarp.Dispatcher(instance, plan)
        dispatcher.restore(file)
        return dispatcher

    driven = drive(instance, day, ucarp.Dispatcher(instance, plan), sometimes_restored)
    assert driven == [(route.nodes, route.edges) for route in ucarp.simulate(instance, plan, day)]


@pytest.mark.parametrize("moment", [60, 100, 150])
def test_values_that_are_not_yet_revealed_change_no_step(moment):
    town, plan = ucarp.load_instance("town"), ucarp.Plan.load(SAMPLE)

    def steps_begun(day):
        return [
            (vehicle, edge, share)
            for vehicle, route in enumerate(ucarp.simulate(town, plan, day))
            for edge, share, begun in zip(
                route.edges, route.served, [0, *route.clocks], strict=False
            )
            if begun <= moment
        ]

    day, *others = town.with_uncertainty(demand_sd=0.6).sample(6, 0)
    steps, edges = steps_begun(day), np.arange(town.n_edges)
    driven = np.isin(edges, [edge for _, edge, _ in steps])
    served = np.isin(edges, [edge for _, edge, share in steps if share])
    assert 0 < served.sum() < town.n_tasks
    for other in others:
        cost = np.where(driven | np.isinf(other.cost) | np.isinf(day.cost), day.cost, other.cost)
        assert steps_begun(ucarp.Sample(np.where(served, day.demand, other.demand), cost)) == steps


@settings(max_examples=25)
@given(st.integers(0, 2**32))
def test_all_is_served_though_vehicles_are_lost_and_streets_change(tmp_path_factory, seed):
    (instance, plan, _), rng = random_case(seed), random.Random(seed)
    file = tmp_path_factory.getbasetemp() / "changed-day.json"
    dispatcher, changes = ucarp.Dispatcher(instance, plan), 4
    tasks, out = (
        (np.flatnonzero(instance.required) + 1).tolist(),
        set(range(1, instance.vehicles + 1)),
    )
    while out:
        vehicle, status = rng.choice(sorted(out)), dispatcher.status()
        present = {each["vehicle"] for each in status["vehicles"]}
        if changes and rng.random() < 0.2:
            changes, street = changes - 1, rng.choice(tasks)
            if len(present) > 1 and rng.random() < 0.5:
                dispatcher.lost(vehicle)
                out = (out - {vehicle}) or (present - {vehicle})
            elif street in status["remaining"]:
                dispatcher.cancelled(street)
            else:
                dispatcher.added(street, 2.5)
            dispatcher.save(file)
            dispatcher = ucarp.Dispatcher(instance, plan)
            dispatcher.restore(file)
        elif (order := dispatcher.next(vehicle)).action == "serve":
            assert order.street in status["remaining"]
            dispatcher.served(vehicle, 0.1, finished=rng.random() < 0.8)
        elif order.action == "unload":
            dispatcher.unloaded(vehicle)
        else:
            out.remove(vehicle)
    assert not dispatcher.status()["remaining"]


@pytest.mark.parametrize("seed", range(6))
def test_saving_and_restoring_changes_no_order_on_a_day_of_changes(seed, tmp_path):
    town, plan, rng = ucarp.load_instance("town"), ucarp.Plan.load(SAMPLE), random.Random(seed)
    pair, out = [ucarp.Dispatcher(town, plan) for _ in range(2)], [1, 2, 3, 4, 5]

    def tell(event, *arguments):
        answer, other = (getattr(each, event)(*arguments) for each in pair)
        pair[1].save(tmp_path / "day.json")
        pair[1].restore(tmp_path / "day.json")
        ahead, restored = (each._fleet.start.schedule.vehicles["ahead"].tolist() for each in pair)
        assert (answer, ahead) == (other, restored)  # to the last digit, which can break a tie
        return answer

    while out:
        vehicle, remaining = rng.choice(out), pair[0].status()["remaining"]
        if rng.random() < 0.05 and len(out) > 2:
            tell("lost", out.pop())
        elif rng.random() < 0.05 and remaining:
            tell("cancelled", street := rng.choice(remaining))
            tell("added", street, 1.5)
        elif (action := tell("next", vehicle).action) == "serve":
            tell("served", vehicle, rng.uniform(0, 2))
        elif action == "unload":
            tell("unloaded", vehicle)
        else:
            out.remove(vehicle)


def test_a_saved_day_must_fit_the_plan(tmp_path):
    town, plan, file = ucarp.load_instance("town"), ucarp.Plan.load(SAMPLE), tmp_path / "day.json"
    ucarp.Dispatcher(town, "nearest").save(file)
    with pytest.raises(InputError, match="begun without a plan"):
        ucarp.Dispatcher(town, plan).restore(file)
    ucarp.Dispatcher(town, plan).save(file)
    state = json.loads(file.read_text())
    state["plan"]["routes"][0].append(999)
    file.write_text(json.dumps(state))
    with pytest.raises(InputError, match="routes do not fit"):
        ucarp.Dispatcher(town, plan).restore(file)


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_plan_opens_whole(version, tmp_path):
    file, town = SAMPLE.with_name(f"plan-v{version}.json"), ucarp.load_instance("town")
    plan = ucarp.Plan.load(file)
    assert ucarp.evaluate(town, plan, town.sample(20, 0)).mean() == pytest.approx(1179.1186)
    plan.save(tmp_path / "plan.json")
    stored = {"unit": None} | json.loads(file.read_text()) | {"version": 2}
    assert json.loads((tmp_path / "plan.json").read_text()) == stored


def test_a_plan_decides_alike_in_another_unit():
    town, plan = ucarp.load_instance("town", unit="km"), ucarp.Plan.load(SAMPLE)
    plan = replace(plan, unit=("km", start_of(plan, town, 5).tables.unit))
    timed = ucarp.in_minutes(town, speed=15)
    kilometres, minutes = (ucarp.evaluate(each, plan, each.sample(20)) for each in (town, timed))
    assert minutes == pytest.approx(4 * kilometres)


def test_a_sheet_gives_the_turns_and_when_to_skip_the_depot():
    places = {0: (0, 0), 1: (1, 0), 2: (1, 1), 3: (2, 1), 4: (3, 1)}
    edges = [ucarp.Edge(n, n + 1, 1, 1, name=name) for n, name in enumerate("ABCC")]
    line = ucarp.Instance.from_edges(edges, depot=0, capacity=9, vehicles=1, coordinates=places)
    [sheet] = ucarp.driver_sheets(line, by_hand(list(pairwise(range(5))))).drivers
    assert [f"{each.turn} {each.action} {each.street}" for each in sheet.lines] == [
        *(" Serve A", "Left Serve B", "Right Serve C"),
        *("Turn back Drive C", "Left Drive B", "Right Drive A"),
    ]
    text = str(ucarp.driver_sheets(fork(capacity=8.5), by_hand([(1, 2), (3, 4)])))
    assert text.index("skip the depot: go to street 6") < text.index("Refill at the depot.")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "newer"),
        ({"routes": []}, "damaged"),
        ({"routes": [[{"start": "1", "end": "2"}, {"start": "2", "end": "1"}]]}, "damaged"),
        ({"routes": [[{"start": "1"}]]}, "damaged"),
        ({"shift": {"limit": 9, "spread": 0, "price": 1}}, "damaged"),
        ({"tree": "CFH"}, "CFH"),
    ],
)
def test_a_damaged_plan_is_refused(change, message, tmp_path):
    (file := tmp_path / "plan.json").write_text(json.dumps(json.loads(SAMPLE.read_text()) | change))
    with pytest.raises(InputError, match=message):
        ucarp.Plan.load(file)


def test_a_plan_for_other_streets_is_refused():
    with pytest.raises(InputError, match="other streets"):
        ucarp.evaluate(fork(), by_hand([("Mill", "Farm")]), day_of(fork()))


def test_opposite_one_way_streets_keep_their_stops_when_their_rows_change_places():
    there, back = (ucarp.Edge(*ends, 1, 2, one_way=True) for ends in ((0, 1), (1, 0)))
    for others, ours in product([[], [ucarp.Edge(0, 1, 1)]], [[there, back], [back, there]]):
        plan, edges = by_hand([(0, 1, len(others)), (1, 0, len(others) + 1)]), others + ours
        street = ucarp.Instance.from_edges(edges, depot=0, capacity=9, vehicles=1)
        day = ucarp.Sample(street.demand, street.cost)
        assert ucarp.simulate(street, plan, day).total_cost == 2


def test_parallel_one_way_streets_each_keep_a_stop_in_any_order_of_rows():
    there, back = (ucarp.Edge(*ends, 1, 2, one_way=True) for ends in ((0, 1), (1, 0)))
    plan = by_hand([(0, 1, 0), (1, 0, 2)], [], [(0, 1, 1)])
    for edges in permutations([there, there, back]):
        street = ucarp.Instance.from_edges(edges, depot=0, capacity=9, vehicles=3)
        routes = routes_of(start_of(plan, street, 3).schedule)
        assert [[edges[arc // 2] for arc in route] for route in routes] == [
            [there, back],
            [],
            [there],
        ]
