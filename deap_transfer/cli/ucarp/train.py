"""``ucarp train`` and ``ucarp retrain``: what routing adds to a run."""

from __future__ import annotations

import shutil
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

import typer
from deap import gp

from deap_transfer import Problem, Result
from deap_transfer.cli.commands import NO_OPTION, refuse_options
from deap_transfer.cli.runs import Retraining, RunOptions, Training, run_and_report
from deap_transfer.cli.ucarp.arguments import (
    CLOSURES,
    COST_SD,
    DEMAND_SD,
    INSTANCE_HELP,
    NETWORK,
    UNCERTAINTY,
    CapacityOption,
    DepotOption,
    described,
)
from deap_transfer.errors import InputError
from deap_transfer.runs.domain import Domain, Report, Summary

if TYPE_CHECKING:
    from deap_transfer.ucarp import Instance, Samples

_DAYS_FILE = "days.csv"
_UNCERTAINTY = ("demand_sd", "cost_sd", "closure_probability")
_INSTANCES = typer.Argument(
    help=f"{INSTANCE_HELP} With several, one policy learns them all.", show_default=False
)
_VEHICLES = typer.Option(
    "--vehicles",
    "-v",
    help="The fleet size. Repeat it to train for several.",
    show_default="the instance's own",
    rich_help_panel=NETWORK,
)
_DAYS = typer.Option(
    help="Train on recorded days (CSV), and test on the last fifth.", rich_help_panel=UNCERTAINTY
)


@dataclass
class SavedNetwork:
    """What a saved street list leaves out."""

    name: str
    depot: str
    capacity: float
    vehicles: int


@dataclass
class Routing(Domain):
    name = "ucarp"
    method_options: ClassVar[Mapping[str, Any]] = {"seed": 0}  # every run learns the same PPT
    _earlier = None  # the source run, if the networks are those that it saved

    instances: Annotated[list[str] | None, _INSTANCES] = None
    vehicles: Annotated[list[int] | None, _VEHICLES] = None
    depot: DepotOption = None
    capacity: CapacityOption = None
    demand_sd: Annotated[float, DEMAND_SD] = 0.2
    cost_sd: Annotated[float, COST_SD] = 0.2
    closure_probability: Annotated[float, CLOSURES] = 0.0
    days: Annotated[Path | None, _DAYS] = None
    networks: list[SavedNetwork] = field(default_factory=list, metadata=NO_OPTION)

    def label(self) -> str:
        if not self.instances:
            raise InputError("name an instance, such as town or gdb1, or a run to --resume")
        fleets = (f"v{fleet}" for fleet in self.vehicles or [])
        return "-".join([*(Path(name).stem for name in self.instances), *fleets])

    def inherit(self, earlier: Self, given: Collection[str]) -> None:
        """Another network takes only the uncertainty."""
        names = set(_UNCERTAINTY)
        if not self.instances:
            self._earlier = earlier
        if self.instances in (None, earlier.instances):
            names |= {"instances", "vehicles", "depot", "capacity"}
            if earlier.days and {"days", *_UNCERTAINTY}.isdisjoint(given):
                self.days = earlier.folder.inputs / _DAYS_FILE
        for name in names.difference(given):
            setattr(self, name, getattr(earlier, name))

    def save_inputs(self, folder: Path) -> None:
        from deap_transfer import ucarp

        changes: dict[str, Any] = {"depot": self.depot, "capacity": self.capacity}
        if self._earlier:
            networks = self._earlier.saved_networks(**changes)
        else:
            networks = [ucarp.load_instance(name, **changes) for name in self.instances or []]
        for number, each in enumerate(networks, start=1):
            ucarp.write_streets(each, folder / f"streets-{number}.csv")
            depot = str(each.nodes[each.depot])
            self.networks.append(SavedNetwork(each.name, depot, each.capacity, each.vehicles))
        if self.days:
            if len(networks) > 1:
                raise InputError("recorded days belong to one instance, not to several")
            ucarp.read_days(self.days, networks[0])
            shutil.copyfile(self.days, folder / _DAYS_FILE)

    def saved_networks(self, **changes: Any) -> list[Instance]:
        """The run's networks, with its uncertainty. `changes` are for `load_instance`."""
        from deap_transfer import ucarp

        changes = {name: value for name, value in changes.items() if value is not None}
        uncertainty = {name: getattr(self, name) for name in _UNCERTAINTY}
        networks = []
        for number, saved in enumerate(self.networks, start=1):
            file = self.folder.inputs / f"streets-{number}.csv"
            own: Any = {
                "depot": saved.depot,
                "capacity": saved.capacity,
                "vehicles": saved.vehicles,
            }
            network = ucarp.load_instance(file, **own | changes)
            networks.append(replace(network, name=saved.name, **uncertainty))
        return networks

    def saved_days(self, network: Instance) -> Samples | None:
        from deap_transfer import ucarp

        return ucarp.read_days(self.folder.inputs / _DAYS_FILE, network) if self.days else None

    @cached_property
    def _inputs(self) -> tuple[list[Instance], Samples | None]:
        if not (networks := self.saved_networks()):
            raise InputError("the content is damaged: it lists no network", self.folder.settings)
        return networks, self.saved_days(networks[0])

    def problem(self, network: Instance | None = None, fleet: int | None = None) -> Problem:
        """Return the whole problem, or that of one network and fleet."""
        from deap_transfer import ucarp

        networks, days = self._inputs
        fleets = fleet or self.vehicles or None
        return ucarp.problem(network or networks, fleets, days=days, threads=self.threads)

    def summary(self, result: Result, old: gp.PrimitiveTree | None) -> Summary:
        fleets: Any = self.vehicles or [None]
        cases = [(each, each.fleet(fleet)) for each in self._inputs[0] for fleet in fleets]

        def tested(network: Instance, fleet: int) -> Summary:
            alone: Any = self.problem(network, fleet)
            cost = result.test_cost if len(cases) == 1 else alone.test_costs([result.best]).item()
            before = {"old_policy_test_cost": alone.test_costs([old]).item()} if old else {}
            return {"instance": network.name, "vehicles": fleet, "test_cost": cost, **before}

        return {"cases": [tested(*case) for case in cases]}

    def report(self, summary: Summary) -> Report:
        headings = {"test_cost": "Test cost", "old_policy_test_cost": "Old policy, unchanged"}
        shown = [key for key in headings if key in summary["cases"][0]]
        rows = [
            (case["instance"], case["vehicles"], *(f"{case[key]:,.2f}" for key in shown))
            for case in summary["cases"]
        ]
        remarks = [f"{each.name}: {described(each, bool(self.days))}" for each in self._inputs[0]]
        return Report(["Instance", "Vehicles", *(headings[key] for key in shown)], rows, remarks)


def train(routing: Routing, search: Training, options: RunOptions) -> None:
    """Evolve a routing policy as in the paper, from scratch or with a transfer method."""
    refuse_sampling_beside(routing.days)
    run_and_report(routing, search, options)


def retrain(routing: Routing, search: Retraining, options: RunOptions) -> None:
    """Retrain in the recommended way after a change, from the runs that --from names.

    Without --from it starts from random trees. The budget is for each instance and fleet; a
    default ucarp train, which has the paper's transfer methods, spends 256,000.
    """
    refuse_sampling_beside(routing.days)
    run_and_report(routing, search, options)


def refuse_sampling_beside(days: Path | None, *more: str) -> None:
    if days:
        refuse_options(*_UNCERTAINTY, *more, since="recorded --days replace drawn ones")
