import heapq
import json
import math
import random
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deap_transfer import ucarp
from deap_transfer.errors import InputError
from deap_transfer.trees.randomness import seeded
from tests.ucarp.making import random_instance, random_trees

SAMPLES = Path(__file__).parent / "samples"


def drive(instance, day, dispatcher, between_events=lambda dispatcher: dispatcher):
    """Play the drivers: follow each order for one street, and report all that happens."""
    depot = instance.nodes[instance.depot]
    left, loads = [1.0] * instance.n_edges, dict.fromkeys(range(1, instance.vehicles + 1), 0.0)
    paths, edges = {vehicle: [depot] for vehicle in loads}, {vehicle: [] for vehicle in loads}
    turns = [(0.0, vehicle) for vehicle in loads]
    while turns:
        clock, vehicle = heapq.heappop(turns)
        here, dispatcher = paths[vehicle][-1], between_events(dispatcher)
        dispatcher.arrived(vehicle, here)
        for edge in range(instance.n_edges):
            if day.cost[edge] == math.inf and here in instance.edge(edge)[:2]:
                dispatcher.closed(edge + 1)
        loads[vehicle] *= here != depot
        order = dispatcher.next(vehicle)
        assert order == dispatcher.next(vehicle)
        if order.action == "finish":
            continue
        edge = order.edges[0] - 1
        cost = day.cost[edge]
        if order.action == "serve" and len(order.edges) == 1:
            demand, room = day.demand[edge], instance.capacity - loads[vehicle]
            finished = demand * left[edge] <= room
            share = left[edge] if finished else room / demand
            left[edge] -= share
            loads[vehicle] += demand * share
            dispatcher.served(vehicle, demand * share, finished)
            cost = cost if cost < math.inf else instance.cost[edge]
            cost = instance.serving_cost[edge] * share + cost * (1 - share)
        paths[vehicle].append(order.path[1])
        edges[vehicle].append(edge)
        unloading = instance.unloading_cost * (order.path[1] == depot and loads[vehicle] > 0)
        heapq.heappush(turns, (clock + cost + unloading, vehicle))
    return list(zip(paths.values(), edges.values(), strict=True))


@settings(max_examples=20)
@given(st.integers(0, 2**32))
def test_a_day_of_events_gives_the_simulated_routes_across_restores(tmp_path_factory, seed):
    with seeded(seed):
        instance, (tree,) = random_instance(random), random_trees(1)
    day, file = instance.sample(1, seed)[0], tmp_path_factory.getbasetemp() / "day.json"
    rng = random.Random(seed)

    def sometimes_restored(dispatcher):
        if rng.random() > 0.1:
            return dispatcher
        dispatcher.save(file)
        dispatcher = ucarp.Dispatcher(instance, tree)
        dispatcher.restore(file)
        return dispatcher

    driven = drive(instance, day, ucarp.Dispatcher(instance, tree), sometimes_restored)
    assert driven == [(route.nodes, route.edges) for route in ucarp.simulate(instance, tree, day)]


def village(**changes):
    edges = [
        ucarp.Edge("Yard", "Mill", 2, 3, name="Mill Lane"),
        ucarp.Edge("Mill", "Church", 2, 4, one_way=True),
        ucarp.Edge("Church", "Yard", 3),
        ucarp.Edge("Church", "Farm", 1, 5),
        ucarp.Edge("Yard", "Church", 6),
        ucarp.Edge("Yard", "Pond", 1, one_way=True),
    ]
    options = {"depot": "Yard", "capacity": 10, "vehicles": 2} | changes
    return ucarp.Instance.from_edges(edges, **options)


@pytest.fixture
def day():
    """Vehicle 1 has served Mill Lane, and vehicle 2 is on its way to street 2."""
    dispatcher = ucarp.Dispatcher(village(), "add(CFH, mul(0.001, CTT1))")
    assert dispatcher.next(1) == ("serve", ["Yard", "Mill"], [1], 1, "Mill Lane")
    dispatcher.served(1, 3.5, street=("mill", "yard"))
    assert dispatcher.next(2) == ("serve", ["Yard", "Mill", "Church"], [1, 2], 2, None)
    return dispatcher


def test_a_full_vehicle_unloads_and_comes_back(day):
    day.served(2, 10, finished=False)
    assert day.next(2)[:3] == ("unload", ["Church", "Yard"], [3])
    day.closed(3)
    assert day.next(2).edges == [5]
    day.reopened(3)
    assert day.next(2).edges == [3]
    day.unloaded(2)
    assert day.next(2)[:2] == ("serve", ["Yard", "Mill", "Church"])


def test_a_lost_vehicles_task_goes_to_another(day):
    day.lost(2)
    assert day.next(1)[:2] == ("serve", ["Mill", "Church"])
    assert [vehicle["vehicle"] for vehicle in day.status()["vehicles"]] == [1]


def test_streets_are_cancelled_and_added(day):
    day.cancelled(("Mill", "Church"))
    day.cancelled(4)
    assert (day.next(1).action, day.next(2).action) == ("unload", "finish")
    day.added(5, demand=2)
    assert day.next(2)[:3] == ("serve", ["Yard", "Church"], [5])
    day.added(1)
    assert day.status()["remaining"] == [1, 5]


def test_an_added_street_counts_in_every_terminal():
    def seen_by(instance, *added):
        seen = []
        dispatcher = ucarp.Dispatcher(instance, lambda arc: seen.append(vars(arc)) or -arc.DEM)
        dispatcher.next(1)
        for street in added:
            dispatcher.added(street, 1)
        seen.clear()
        dispatcher.next(2)
        return seen

    edges = list(map(village().edge, range(6)))
    edges[2] = edges[2]._replace(demand=1)
    larger = ucarp.Instance.from_edges(edges, depot="Yard", capacity=10, vehicles=2)
    assert seen_by(village(), 3) == seen_by(larger) != seen_by(village())


@pytest.mark.parametrize(
    ("event", "arguments", "message"),
    [
        ("next", [3], "at most 2"),
        ("next", ["1"], "whole number"),
        ("served", [1, 1], "no order to serve"),
        ("served", [2, 10.1], "from 0 to 10"),
        ("served", [2, math.nan], "from 0 to 10"),
        ("served", [2, "3"], "from 0 to 10"),
        ("served", [2, 3, "no"], "true or false"),
        ("served", [2, 3, True, 4], "sent to street 2"),
        ("arrived", [1, "Moon"], "no node 'Moon'"),
        ("arrived", [1, "Pond"], "no open road"),
        ("closed", [4], r"\(Church, Farm\) is a task that closed roads cut off"),
        ("closed", [7], "at most 6"),
        ("closed", [("Yard", "Farm")], "no street between"),
        ("closed", [("Yard", "Church")], "the number of one: 3, 5"),
        ("reopened", [3], "is not closed"),
        ("added", [2], "still to be served"),
        ("added", [3], "expected demand must be a number"),
        ("added", [3, -1], "expected demand must be a number"),
        ("added", [6, 1], "cannot be left"),
        ("cancelled", [1], "not waiting"),
    ],
)
def test_an_impossible_event_is_refused_and_changes_nothing(
    tmp_path, day, event, arguments, message
):
    day.save(tmp_path / "before")
    with pytest.raises(InputError, match=message):
        getattr(day, event)(*arguments)
    day.save(tmp_path / "after")
    assert (tmp_path / "after").read_text() == (tmp_path / "before").read_text()


def test_a_lost_or_stranded_vehicle_is_refused(day):
    day.cancelled(4)
    day.arrived(1, "Farm")
    with pytest.raises(InputError, match="cut vehicle 1 off"):
        day.closed(4)
    day.lost(1)
    day.closed(4)
    with pytest.raises(InputError, match="vehicle 1 is lost"):
        day.next(1)


def test_a_saved_day_of_version_1(tmp_path, day):
    day.added(5, 2)
    day.closed(3)
    day.lost(1)
    restored = ucarp.Dispatcher(village(), "CFH")
    restored.restore(SAMPLES / "dispatcher-v1.json")
    vehicles = [{"vehicle": 2, "node": "Yard", "load": 0, "street": 2}]
    assert restored.status() == {"remaining": [2, 4, 5], "closed": [3], "vehicles": vehicles}
    day.save(tmp_path / "one")
    restored.save(tmp_path / "other")
    assert (tmp_path / "one").read_text() == (tmp_path / "other").read_text()


@pytest.mark.parametrize(
    ("instance", "changes", "message"),
    [
        (village(capacity=11), {}, "other streets, or another depot or capacity"),
        (village(vehicles=3), {}, "has 2 vehicles, not 3"),
        (village(), {"version": 2}, "newer"),
        (village(), {"remaining": [3]}, "cannot happen"),
        (village(), {"closed": [99]}, "cannot happen"),
        (village(), {"closed": [3]}, "cut off"),
        (village(), {"tasks": "many"}, "damaged at 'tasks'"),
    ],
)
def test_a_saved_day_that_does_not_fit_is_refused(tmp_path, instance, changes, message):
    saved = json.loads((SAMPLES / "dispatcher-v1.json").read_text()) | changes
    (tmp_path / "day.json").write_text(json.dumps(saved))
    dispatcher = ucarp.Dispatcher(instance, "CFH")
    with pytest.raises(InputError, match=rf"day\.json: .*{message}"):
        dispatcher.restore(tmp_path / "day.json")
    assert dispatcher.status() == ucarp.Dispatcher(instance, "CFH").status()
