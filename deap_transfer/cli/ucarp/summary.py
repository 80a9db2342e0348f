"""What a finished run reports."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from deap import gp

from deap_transfer import Archive, parse, ucarp
from deap_transfer.cli.common import print_table, say
from deap_transfer.cli.ucarp.arguments import described
from deap_transfer.cli.ucarp.jobs import Inputs, Job
from deap_transfer.errors import InputError
from deap_transfer.search.training import Result
from deap_transfer.ucarp.policies.primitives import LANGUAGE


def summarise(job: Job, inputs: Inputs, result: Result, threads: int | None) -> dict[str, Any]:
    """The content of ``result.json``."""
    fleets: Sequence[int | None] = job.vehicles or [None]
    cases = [(each, each.fleet(fleet)) for each in inputs.instances for fleet in fleets]
    old = _old_policy(inputs.archives)

    def tested(instance: ucarp.Instance, fleet: int) -> dict[str, Any]:
        alone: Any = ucarp.problem(instance, fleet, days=inputs.days, threads=threads)
        cost = result.test_cost if len(cases) == 1 else alone.test_costs([result.best]).item()
        before = {"old_policy_test_cost": alone.test_costs([old]).item()} if old else {}
        return {"instance": instance.name, "vehicles": fleet, "test_cost": cost, **before}

    return {
        "best": str(result.best),
        "test_cost": result.test_cost,
        "training_cost": result.logbook[-1]["best"],
        "generations": len(result.logbook),
        "evaluations": result.logbook[-1]["evaluations"],
        "cases": [tested(*case) for case in cases],
    }


def _old_policy(archives: Sequence[Archive]) -> gp.PrimitiveTree | None:
    """The first source's result, if it is a routing policy as it stands."""
    try:
        return parse(str(archives[0].final.at_rank(0)), LANGUAGE.pset) if archives else None
    except InputError:
        return None


def print_summary(summary: dict[str, Any], inputs: Inputs) -> None:
    for instance in inputs.instances:
        say(f"{instance.name}: {described(instance, inputs.days is not None)}")
    origin = "" if inputs.archives else ", from scratch"
    say(f"\nBest policy{origin}: {summary['best']}\n")
    headings = {"test_cost": "Test cost", "old_policy_test_cost": "Old policy, unchanged"}
    shown = [key for key in headings if key in summary["cases"][0]]
    rows = [
        (case["instance"], case["vehicles"], *(f"{case[key]:,.2f}" for key in shown))
        for case in summary["cases"]
    ]
    print_table(["Instance", "Vehicles", *(headings[key] for key in shown)], rows)
