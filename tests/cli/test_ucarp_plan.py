import csv
import io
import json
from pathlib import Path

import pytest

from deap_transfer import ucarp
from tests.cli.running import run

QUICK = ("--effort", 0.03, "--threads", 1)


def test_a_plan_is_a_run_like_any_other(monkeypatch):
    made = run("ucarp", "plan", "town", "-v", 4, *QUICK, "--out", "a", "--json").json
    plan = ucarp.Plan.load("a/policy.json")
    assert plan == ucarp.plan("town", 4, effort=0.03)
    assert made["policies"]["fixed_plan"]["test_cost"] < made["policies"]["unplanned"]["test_cost"]

    scored = run("ucarp", "evaluate", "a", "a/policy.json", "--routes", "r.csv", "--json").json
    assert [each["mean"] for each in scored["policies"]] == pytest.approx([made["test_cost"]] * 2)
    assert run("ucarp", "export", "a", "--json").json["expression"] == plan.tree
    exported = {}
    exec(run("ucarp", "export", "a", "--format", "python").out, exported)
    assert isinstance(exported["priority"](**dict.fromkeys(plan._terminals, 1.0)), float)
    run("ucarp", "export", "a", "--out", "sheet.csv")
    rows = list(csv.DictReader(Path("sheet.csv").read_text().splitlines()))
    assert [row["from"] for row in rows] == [stop.start for route in plan.routes for stop in route]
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
        ("export ps1 --format routes", "only the folder of a plan"),
    ],
)
def test_mistakes_are_refused_and_leave_nothing(line, message):
    assert message in run("ucarp", *line.split()).error
    assert not list(Path().glob("runs/*"))
