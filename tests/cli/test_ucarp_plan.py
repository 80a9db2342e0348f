import csv
import io
import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from deap_transfer import ucarp
from tests.cli.running import run

QUICK = ("--effort", 0.03, "--threads", 1)


def test_a_plan_is_a_run_like_any_other(monkeypatch):
    made = run("ucarp", "plan", "town", "-v", 4, *QUICK, "--out", "a", "--json").json
    plan = ucarp.Plan.load("a/policy.json")
    assert plan == ucarp.plan("town", 4, effort=0.03)
    assert made["test_cost"] <= made["policies"]["fixed_plan"]["test_cost"] * 0.99

    scored = run("ucarp", "evaluate", "a", "a/policy.json", "--routes", "r.csv", "--json").json
    assert [each["mean"] for each in scored["policies"]] == pytest.approx([made["test_cost"]] * 2)
    assert run("ucarp", "export", "a", "--json").json["expression"] == plan.tree
    exported = {}
    exec(run("ucarp", "export", "a", "--format", "python").out, exported)
    assert isinstance(exported["priority"](**dict.fromkeys(plan._terminals, 1.0)), float)
    run("ucarp", "export", "a", "--format", "routes", "--out", "sheet.csv")
    rows = list(csv.DictReader(Path("sheet.csv").read_text().splitlines()))
    assert [row["from"] for row in rows] == [stop.start for route in plan.routes for stop in route]
    run("ucarp", "export", "a", "--out", "plan.json")
    assert ucarp.Plan.load("plan.json") == plan
    assert "this is a plan" in run("show", "a").error
    events = b'{"event": "lost", "vehicle": 2}\n{"event": "next", "vehicle": 1}'
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(events)))
    answers = map(json.loads, run("ucarp", "dispatch", "a").out.splitlines())
    assert [answer["ok"] for answer in answers] == [True, True]

    again = run("ucarp", "plan", "--from", "a", "-v", 3, *QUICK, "--json").json
    old = run("ucarp", "evaluate", "a", "a", "-v", 3, "--json").json["policies"][0]["mean"]
    assert again["policies"]["old_plan"]["test_cost"] == pytest.approx(old)
    assert again["folder"] == str(Path("runs/town-v3-plan-seed0"))
    assert "already holds a run" in run("ucarp", "plan", "town", "--out", "a").error
    assert "plan" in run("ucarp", "train", "--resume", "a").error


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("plan", "one instance"),
        ("plan town city", "one instance"),
        ("plan town -v 3 -v 4", "one fleet size"),
        ("plan town --from ps1", "neither a plan"),
        ("plan town --effort 0", "effort"),
        ("plan town --hard-shift", "needs its length"),
        ("plan town --unit s --shift 28800", "more than a day"),
        ("plan town --depot 9000,9000", "far from every street"),
        ("plan town --speed 30", "lengths in a known unit"),
        ("plan town --unit m --shift 480", "has no times"),
        ("export ps1 --out routes.gpx", "only the folder of a plan"),
        ("export ps1 --format routes", "only the folder of a plan"),
    ],
)
def test_mistakes_are_refused_and_leave_nothing(line, message):
    assert message in run("ucarp", *line.split()).error
    assert not list(Path().glob("runs/*"))


def write_star(name, heading="length_km", spokes=6, more=""):
    """Dead ends of 10 km from the depot, each 20 minutes out at 30 km/h and as long back."""
    header = f"from,to,{heading},demand,name,from_lon,from_lat,to_lon,to_lat\n"
    rows = (f"0,{n},10{more},1,<b>Way {n},24,60,24.{n},60.1\n" for n in range(1, spokes + 1))
    Path(name).write_text(header + "".join(rows))
    return name, "--depot", 0, "--capacity", 99, "--cost-sd", 0, *QUICK


def refusal(*arguments):
    """The last line of a command that fails after it has shown progress."""
    done = run("ucarp", "plan", *arguments, "--out", "refused")
    assert (done.code > 0, Path("refused").exists()) == (True, False)
    return done.err.splitlines()[-1]


def test_a_shift_that_is_not_kept_is_said_first_with_the_fleet_that_would_do():
    star = *write_star("star.csv"), "--speed", 30, "--shift", 90
    first, *rest = run("ucarp", "plan", *star, "-v", 2).out.splitlines()
    assert "100% of days" in first
    assert "--vehicles 3" in first
    assert any("Makespan (min)" in line and "Days over the shift" in line for line in rest)
    assert "one for 3 vehicles" in refusal(*star, "-v", 1, "--hard-shift")
    assert "no fleet keeps" in refusal(*star, "--hard-shift", "--shift", 39)
    [case] = run("ucarp", "plan", *star, "--hard-shift", "--out", "a", "--json").json["cases"]
    assert (case["vehicles"], case["makespan"], case["days_over_shift"]) == (3, 80, 0)
    scored = run("ucarp", "evaluate", "a", "a", "--shift", 70, "--json").json
    assert (scored["unit"], scored["policies"][0]["days_over_shift"]) == ("min", 1)


@pytest.mark.parametrize(
    ("heading", "more", "options", "minutes"),
    [
        ("length_km", "", "--speed 30 --serving-speed 10", 80),
        ("Length (mi)", "", "--speed 16.09344", 120),
        ("length", "", "--unit km --speed 60", 20),
        ("travel_time_h", "", "", 1200),
        ("length_m,travel_time_min", ",7", "", 14),
        ("cost,Travel time (seconds),service_time", ",60,120", "", 3),
        ("length_km,service_time_min", ",5", "--speed 30", 25),
        ("length_km,travel_time_min", ",7", "--serving-speed 30", 27),
    ],
)
def test_a_shift_is_a_time(heading, more, options, minutes):
    star = write_star("star.csv", heading, 1, more)
    made = run("ucarp", "plan", *star, *options.split(), "--shift", 1400, "--json").json
    assert (made["unit"], made["test_cost"]) == ("min", pytest.approx(minutes))


def test_streets_under_another_name_inherit_the_fleet_and_the_shift():
    star = *write_star("star.csv"), "--speed", 30, "--shift", 90, "--hard-shift", "-v", 4
    run("ucarp", "plan", *star, "--out", "a")
    write_star("next.csv", spokes=7)
    made = run("ucarp", "plan", "next.csv", "--from", "a", *QUICK, "--json").json
    assert (made["cases"][0]["vehicles"], made["test_cost"]) == (4, 280)
    write_star("later.csv", spokes=9)
    assert "one for 5 vehicles" in refusal("later.csv", "--from", "a", *QUICK)


def test_a_new_files_own_demands_are_not_replaced_unasked():
    run("ucarp", "plan", *write_star("star.csv"), "--demand-per-length", 2, "--out", "a")
    write_star("next.csv")
    assert "this file has demands" in run("ucarp", "plan", "next.csv", "--from", "a").error
    Path("bare.csv").write_text("from,to,length_km\n0,1,10\n")
    assert "demand 20," in run("ucarp", "plan", "bare.csv", "--from", "a", *QUICK).out


def test_recorded_days_give_the_header_their_demand_and_their_costs_become_minutes():
    Path("days.csv").write_text("day,from,to,demand,cost\n1,0,1,7,15\n2,0,1,7,15\n")
    star = *write_star("star.csv", spokes=1)[:5], *QUICK, "--speed", 30, "--days", "days.csv"
    shown = run("ucarp", "plan", *star, "--out", "a").out
    assert "demand 7," in shown
    assert "50.00" in shown  # 20 minutes of serving, and 15 km back
    assert run("ucarp", "evaluate", "a", "a", "--json").json["policies"][0]["mean"] == 50


@pytest.mark.parametrize("name", ["streets.csv", "renamed.csv"])
def test_an_old_plans_days_do_not_hide_a_change_to_the_streets(name):
    Path("days.csv").write_text("day,from,to,demand\n1,0,1,7\n2,0,1,7\n")
    Path("streets.csv").write_text("from,to,length,demand\n0,1,10,7\n")
    first = "streets.csv", "--depot", 0, "--capacity", 9, "--days", "days.csv"
    run("ucarp", "plan", *first, *QUICK, "--out", "a")
    Path("streets.csv").write_text("from,to,length,demand\n1,0,10,7\n")
    assert run("ucarp", "plan", "streets.csv", "--from", "a", *QUICK, "--out", "b").code == 0
    Path(name).write_text("from,to,length,demand\n0,1,10,2\n")
    assert "name --days again" in run("ucarp", "plan", name, "--from", "a", *QUICK).err


@pytest.mark.parametrize(
    ("heading", "recorded"), [("travel_time_min", 30), ("Travel time (h)", 0.5), ("length_m", 15e3)]
)
def test_recorded_costs_are_read_in_their_own_unit(heading, recorded):
    Path("days.csv").write_text(f"day,from,to,{heading}\n1,0,1,{recorded}\n")
    file, *_ = write_star("star.csv", "length_km,travel_time_min", 1, ",20")
    star = ucarp.load_instance(file, depot=0, capacity=9)
    assert ucarp.read_days("days.csv", star).cost.item() == pytest.approx(15)
    ucarp.write_streets(star, "again.csv")
    copies = (
        ucarp.load_instance("again.csv", depot=0, capacity=9),
        ucarp.from_networkx(ucarp.to_networkx(star)),
    )
    assert [(each.unit, ucarp.in_minutes(each).cost.item()) for each in copies] == [("km", 20)] * 2


@pytest.mark.parametrize("place", ["60.17, 24.94", "24.94 60.17", (385_700, 6_672_130)])
def test_a_depot_may_be_a_place_on_projected_streets(place):
    lines = "385000 6672000, 385690 6672120", "385690 6672120, 386000 6673000"
    rows = (f'{n},{n + 1},1,1,"SRID=3067;LINESTRING ({line})"\n' for n, line in enumerate(lines))
    Path("streets.csv").write_text("from,to,cost,demand,geometry\n" + "".join(rows))
    assert ucarp.load_instance("streets.csv", depot=place, capacity=9).depot == 1


def test_each_driver_gets_a_sheet_a_map_and_a_track():
    star = *write_star("star.csv", spokes=2), "--speed", 30, "--depot", "60.001, 24.001"
    made = run("ucarp", "plan", *star, "-v", 3, "--out", "a", "--json").json
    assert made["sheets"] == {"drivers": 2, "cost": 80, "makespan": 40}
    assert "Serve <b>Way 1" in run("ucarp", "export", "a").out
    for suffix in ("html", "gpx"):
        run("ucarp", "export", "a", "--out", f"a.{suffix}")
    page = Path("a.html").read_text()
    assert (page.count("<img"), page.count("&lt;b&gt;Way"), page.count("<b>")) == (2, 4, 0)
    tracks = ElementTree.parse("a.gpx").findall("{*}trk")
    places = [[float(at.get("lon")) for at in track.findall(".//{*}trkpt")] for track in tracks]
    assert sorted(places) == [[24, 24.1, 24], [24, 24.2, 24]]
