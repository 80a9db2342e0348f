"""``ucarp plan``."""

from __future__ import annotations

import shutil
import time
import warnings
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

import typer

from deap_transfer.cli.commands import check_run_folder, given
from deap_transfer.cli.common import print_json, print_table, progress, say
from deap_transfer.cli.options import JsonOption, OverwriteOption, SeedOption, ThreadsOption
from deap_transfer.cli.ucarp.arguments import counted, described, read_policy
from deap_transfer.cli.ucarp.train import Routing, refuse_sampling_beside
from deap_transfer.errors import InputError, TransferWarning
from deap_transfer.runs.domain import Summary
from deap_transfer.runs.folder import RunFolder
from deap_transfer.runs.run import domain_in

if TYPE_CHECKING:
    from deap_transfer.ucarp import Plan, Samples
    from deap_transfer.ucarp.planner import Planner

_LABELS = {
    "unplanned": "Policy without a plan, briefly trained",
    "fixed_plan": "Fixed plan",
    "old_plan": "Old plan, mended",
    "routes": "Planned routes, kept to",
    "plan": "Planned routes, with the tree",
}
_OUT = typer.Option("--out", "-o", help="The run's folder.")
_SOURCE = typer.Option(
    "--from",
    help="A plan, or its folder, from before a change. "
    "What you leave out about the problem is as in that folder.",
)
_EFFORT = typer.Option(help="Scales the work of every stage, and so the time.")


def plan(
    routing: Routing,
    source: Annotated[Path | None, _SOURCE] = None,
    effort: Annotated[float, _EFFORT] = 1.0,
    seed: SeedOption = 0,
    out: Annotated[Path | None, _OUT] = None,
    overwrite: OverwriteOption = False,
    threads: ThreadsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Plan routes for the uncertainty, and evolve a tree that decides when to leave them.

    It takes one instance and one fleet size. On a network that stays the same from day to day,
    it costs less than train or retrain.
    """
    from deap_transfer.ucarp.planner import Planner, brief_for

    refuse_sampling_beside(routing.days)
    old = _read_source(source, routing) if source else None
    if len(routing.instances or []) != 1 or len(routing.vehicles or []) > 1:
        raise InputError("a plan is for one instance, such as town, and one fleet size")
    folder = RunFolder(out or Path("runs", f"{routing.label()[:100]}-plan-seed{seed}"))
    with folder.in_use(), TemporaryDirectory() as temporary:
        if folder.files() and not overwrite:
            held = "a run" if folder.exists() else folder.files()[0].name
            advice = "choose another with --out, or add --overwrite"
            raise InputError(f"this folder already holds {held}; {advice}", folder.path)
        check_run_folder(folder)
        # The folder stays as it is until the plan is made, so there is nothing to resume.
        routing.folder = draft = RunFolder(Path(temporary))
        routing.threads = threads
        draft.inputs.mkdir()
        routing.save_inputs(draft.inputs)
        with warnings.catch_warnings(action="ignore", category=TransferWarning):  # given above
            [network] = routing.saved_networks()
            days = routing.saved_days(network)
        [vehicles] = routing.vehicles or [network.vehicles]
        brief = brief_for(network, vehicles, routing.goal, days, seed, threads)
        planner = Planner(brief, old, effort)
        with progress("step", planner.steps) as planner.report:
            summary = _summary(planner, routing, days)
        about = {"problem": routing.name, "command": "plan", **asdict(routing)}
        settings = about | {"sources": [source] if source else [], "seed": seed, "effort": effort}

        def save_inputs(inputs: Path) -> dict[str, Any]:
            shutil.copytree(draft.inputs, inputs, dirs_exist_ok=True)
            if old:
                old.save(inputs / "source-1")
            return settings

        with folder.starting(save_inputs):
            planner.best.save(folder.policy_json)
            folder.save_run(replace(planner.evolution, best=planner.best.tree))
            folder.finish(summary)
    if as_json:
        print_json({"folder": folder.path} | summary)
    else:
        _print(planner, summary, routing, folder)


def _read_source(path: Path, routing: Routing) -> Plan:
    from deap_transfer.ucarp import Plan

    if not path.exists() or isinstance(old := read_policy(str(path)), str):
        raise InputError("this is neither a plan nor the folder of one", path)
    if (earlier := RunFolder(path)).exists():
        routing.inherit(domain_in(earlier, Routing), given())
    assert isinstance(old, Plan)
    return old


def _summary(planner: Planner, routing: Routing, recorded: Samples | None) -> Summary:
    """Make the plan, and test it beside what one would do instead."""
    from deap_transfer.ucarp.planning.terminals import FOLLOW

    brief, old, started = planner.brief, planner.old, time.perf_counter()
    best, network = planner.best, brief.instance
    seconds = time.perf_counter() - started
    fixed = brief.fixed_plan(max(planner.effort, 1.0))  # A quick plan faces no weaker baseline.
    policies: dict[str, Any] = {"unplanned": planner.unplanned[0], "fixed_plan": fixed}
    policies |= {"old_plan": old} if old else {}
    policies |= {"routes": replace(best, tree=FOLLOW), "plan": best}
    tests: dict[str, Any] = routing.tested(policies, network, brief.size, recorded)
    tests["fixed_plan"]["loading"] = fixed.loading
    case = {"instance": network.name, "vehicles": brief.size, **tests["plan"]}
    return {
        "best": best.tree,
        "test_cost": case["test_cost"],
        "seconds": round(seconds, 2),
        "cases": [case],
        "policies": tests,
    }


def _print(planner: Planner, summary: Summary, routing: Routing, folder: RunFolder) -> None:
    brief, tests = planner.brief, summary["policies"]
    say(f"{brief.instance.name}: {described(brief.instance, bool(routing.days))}")
    at_work = counted(sum(map(bool, planner.best.routes)), "route")
    say(f"\n{at_work} for {counted(brief.size, 'vehicle')}. Tree: {summary['best']}\n")
    headings = routing.headings()
    labels = _LABELS | {"fixed_plan": f"Fixed plan, {tests['fixed_plan']['loading']:.0%} loaded"}
    rows = [[labels[name], *(f"{tests[name][key]:,.2f}" for key in headings)] for name in tests]
    print_table(["Policy", *headings.values()], rows)
    say(f"\nPlanned in {summary['seconds']:.1f} s. Saved {folder.path}")
