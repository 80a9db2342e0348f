"""Making a plan in a run's folder, and testing it beside what one would do instead."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from typing import Any

from deap_transfer.errors import InputError
from deap_transfer.io.files import StrPath, write_atomically
from deap_transfer.runs.domain import Summary
from deap_transfer.runs.folder import RunFolder
from deap_transfer.runs.run import Progress, already_warned, default_folder, drafting, no_progress
from deap_transfer.ucarp.domain import Routing, split_columns
from deap_transfer.ucarp.formats.loading import has_no_fleet, load_instance
from deap_transfer.ucarp.model.scenario import Scenario
from deap_transfer.ucarp.planner import Planner, finished
from deap_transfer.ucarp.planning.fixed import BEST_LOADINGS, LOADINGS, PlanningProblem
from deap_transfer.ucarp.planning.options import FOLLOW
from deap_transfer.ucarp.planning.policy import Plan, is_plan_file
from deap_transfer.ucarp.sheets import driver_sheets

_MOST_DAYS_OVER = 0.05  # as a share: with more, the fleet that would keep to the shift is sought


def start_plan(
    routing: Routing,
    out: StrPath | None = None,
    *,
    source: StrPath | None = None,
    hard_shift: bool | None = None,
    effort: float = 1.0,
    seed: int = 0,
    overwrite: bool = False,
    given: Collection[str] | None = None,
    threads: int | None = None,
    progress: Progress = no_progress,
) -> tuple[Plan, Routing, Summary]:
    """Make a plan, save it in a folder, and return it with the run's domain and summary.

    `source` is an earlier plan or its folder, and `hard_shift`, `effort` and `seed` are those of
    `plan`. The other arguments are those of `start_run`. A plan cannot be resumed, so the folder
    stays as it is until the plan is made.
    """
    routing, sources = routing.for_a_run(threads), [Path(source)] if source else []
    files = [RunFolder(path).policy_json if path.is_dir() else path for path in sources]
    if not all(file.is_file() and is_plan_file(file) for file in files):
        raise InputError("this is neither a plan nor the folder of one", source)
    finds_fleet = bool(hard_shift and not routing.vehicles)
    for earlier in filter(RunFolder.exists, map(RunFolder, sources)):
        _inherit(routing, Routing.load(earlier), given or routing.changed_options())
        if hard_shift is None and routing.shift:
            hard_shift = earlier.read_settings(dict).get("hard_shift")
    if len(routing.instances or []) != 1 or len(routing.vehicles or []) > 1:
        raise InputError("a plan is for one instance, such as town, and one fleet size")
    routing.vehicles = None if finds_fleet else routing.vehicles
    folder = RunFolder(Path(out or default_folder(routing, "plan", seed)))
    with drafting(routing, folder, files, Plan.load, overwrite) as old_plans:
        with already_warned():
            [scenario] = routing.scenarios
        problem = PlanningProblem(scenario, routing.goal, seed, routing.threads, effort)
        planner = Planner(problem, next(iter(old_plans), None), bool(hard_shift))
        planner, summary = _made(planner, routing, finds_fleet, progress)
        best, draft = planner.best.plan, routing.folder
        routing.vehicles = [planner.problem.size] if finds_fleet else routing.vehicles
        best.save(draft.policy_json)
        write_atomically(draft.policy, f"{best.tree}\n")
        own = {"seed": seed, "effort": effort, "hard_shift": bool(hard_shift)}
        with folder.replaced_by(draft, routing.stored("plan", sources) | own):
            routing.folder = folder
            folder.finish(summary)
    return best, routing, summary


def _inherit(routing: Routing, earlier: Routing, given: Collection[str]) -> None:
    """A plan suits only its own streets, so a file of streets is taken for their new version."""
    names = routing.instances or []
    is_renamed = names != earlier.instances
    if not (names and all(map(has_no_fleet, names))):
        routing.inherit(earlier, given)
        return
    earlier.instances = names
    earlier.vehicles = earlier.vehicles or [each.vehicles for each in earlier.networks]
    routing.inherit(earlier, given)
    inherits_demands = routing.demand_per_length and "demand_per_length" not in given
    if is_renamed and inherits_demands and _has_demands(routing, names[0]):
        raise InputError(
            "this file has demands, and that plan had --demand-per-length; give it again, or keep "
            "the file's with --from FOLDER/policy.json, which inherits nothing"
        )


def _has_demands(routing: Routing, file: str) -> bool:
    column = split_columns(routing.columns, [file], routing.days)[0] or routing.street_columns
    with suppress(InputError), already_warned():  # Streets without a demand are refused.
        return bool(
            load_instance(file, depot=routing.depot, capacity=routing.capacity, column=column)
        )
    return False


def _made(
    planner: Planner, routing: Routing, finds_fleet: bool, progress: Progress
) -> tuple[Planner, Summary]:
    """Make the plan, and test it beside what one would do instead."""
    problem, started = planner.problem, time.perf_counter()
    with progress("fixed plan", len(LOADINGS) + BEST_LOADINGS) as problem.report:
        problem.quick_plans()
        shared = time.perf_counter() - started
        problem.fixed_plan()
    for_fixed = time.perf_counter() - started
    with progress("pass", planner.passes) as advance:
        problem.report = _counting(advance, planner.passes)
        planner = finished(planner, finds_fleet)
        best, size = planner.best.plan, planner.problem.size
        seconds = time.perf_counter() - started
        policies: dict[str, Any] = {"fixed_plan": planner.fixed, "old_plan": planner.old}
        policies |= {"routes": replace(best, tree=FOLLOW), "plan": best}
        scenario = Scenario(problem.instance, size)
        scenario.test_days = problem.scenario.test_days
        tests: Summary = routing.tested({k: v for k, v in policies.items() if v}, scenario)
        over = max(tests[name].get("days_over_shift", 0) for name in ("routes", "plan"))
        advice = _fleet_for_shift(planner) if over > _MOST_DAYS_OVER else {}
    case = {"instance": problem.instance.name, "vehicles": size, **tests["plan"]}
    tests["fixed_plan"] |= {"loading": planner.fixed.loading, "seconds": round(for_fixed, 2)}
    tests["plan"]["seconds"] = round(seconds - for_fixed + shared, 2)
    day = driver_sheets(problem.instance, best).routes
    sheets = {"drivers": sum(map(bool, best.routes)), "cost": day.total_cost}
    return planner, advice | {
        "best": best.tree,
        "test_cost": case["test_cost"],
        "unit": problem.instance.unit,
        "seconds": round(seconds, 2),
        "cases": [case],
        "policies": tests,
        "sheets": sheets | {"makespan": day.makespan},
    }


def _counting(advance: Callable[..., None], passes: int) -> Callable[[str], None]:
    """Report passes, whose count begins again with each fleet that is tried."""
    numbers = cycle(range(1, passes + 1))
    return lambda status: advance(status, next(numbers))


def _fleet_for_shift(planner: Planner) -> Summary:
    """Say which fleet would keep to the shift, or why none would."""
    if planner.hard_shift:  # It held on the trial days, and the test days choose nothing.
        return {"fleet_for_shift": None, "why": "it held on the trial days; add a vehicle"}
    try:
        return {"fleet_for_shift": planner.with_enough_vehicles().problem.size}
    except InputError as error:
        return {"fleet_for_shift": None, "why": str(error)}
