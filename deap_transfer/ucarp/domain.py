"""What routing adds to a run in a folder: its options, its saved networks and its summary."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

from deap_transfer.errors import InputError
from deap_transfer.io.headers import IGNORE, meanings_of
from deap_transfer.io.tables import has_heading
from deap_transfer.runs.domain import Domain, Report, Summary, counted
from deap_transfer.runs.folder import RunFolder
from deap_transfer.search.problem import Problem
from deap_transfer.search.result import Result
from deap_transfer.ucarp.formats.days import COLUMNS as OF_DAYS
from deap_transfer.ucarp.formats.days import MissingDemand, read_days, read_stored_days, write_days
from deap_transfer.ucarp.formats.loading import is_street_list, load_instance
from deap_transfer.ucarp.formats.streets import COLUMNS as OF_STREETS
from deap_transfer.ucarp.formats.streets import read_streets, write_streets
from deap_transfer.ucarp.model.instance import UNCERTAINTY, Instance
from deap_transfer.ucarp.model.objective import Objective
from deap_transfer.ucarp.model.samples import Samples
from deap_transfer.ucarp.model.scenario import Scenario
from deap_transfer.ucarp.model.units import days_in_minutes, in_minutes, unit_name, with_unit
from deap_transfer.ucarp.policies.rules import LIBRARY
from deap_transfer.ucarp.simulation.evaluation import outcomes_of
from deap_transfer.ucarp.training import problem_of

DAYS_OVER = {"days_over_shift": "Days over the shift"}
_DAYS_FILE = "days.csv"
_MINUTES_IN_A_DAY = 1_440
_OLD = "old_policy_"  # the prefix of its measures in a summary
_HAS_ITS_DEMANDS = (
    "leave out --demand-per-length: a run has saved its demands; name the streets' file"
)


@dataclass
class SavedNetwork:
    """What a saved street list leaves out."""

    name: str
    depot: str
    capacity: float
    vehicles: int
    unloading_cost: float = 0.0
    unit: str = ""


@dataclass
class Routing(Domain):
    """A routing problem for `start_run`. Its options are those of ``ucarp train``."""

    name = "ucarp"
    _earlier = None  # the source run, if the networks are those that it saved
    _earlier_days = None  # the source run, if the days are those that it saved

    instances: list[str] | None = None
    vehicles: list[int] | None = None
    depot: str | None = None
    capacity: float | None = None
    demand_per_length: float | None = None
    columns: list[str] | None = None
    demand_sd: float = 0.2
    cost_sd: float = 0.2
    closure_probability: float = 0.0
    days: Path | None = None
    missing_demand: MissingDemand = None
    objective: Literal["cost", "makespan"] = "cost"
    shift: float | None = None
    overtime_price: float | None = None
    unit: str | None = None
    speed: float | None = None
    serving_speed: float | None = None
    networks: Sequence[SavedNetwork] = ()  # filled in by `save_inputs`
    street_columns: dict[str, str] | None = None  # those of the `columns` that later runs inherit

    def label(self) -> str:
        if not self.instances:
            raise InputError("name an instance, such as town or gdb1, or a run to --resume")
        fleets = (f"v{fleet}" for fleet in self.vehicles or [])
        return "-".join([*(Path(name).stem for name in self.instances), *fleets])

    def inherit(self, earlier: Self, given: Collection[str]) -> None:
        """Another network takes only the uncertainty, and whether makespan is the objective."""
        names = {*UNCERTAINTY} if "shift" in given else {*UNCERTAINTY, "objective"}
        if not self.instances:
            if "demand_per_length" in given:
                raise InputError(_HAS_ITS_DEMANDS)
            self._earlier = earlier
        if self.instances in (None, earlier.instances):
            names |= {"instances", "vehicles", "depot", "capacity", "demand_per_length"}
            names |= {"unit", "speed", "serving_speed"}
            if "objective" not in given:
                names |= {"shift", "overtime_price"}
            if earlier.days and {"days", *UNCERTAINTY}.isdisjoint(given):
                self.days, self._earlier_days = earlier.folder.inputs / _DAYS_FILE, earlier
            self.street_columns = earlier.street_columns  # the headings mean what they did
        for name in names.difference(given):
            setattr(self, name, getattr(earlier, name))

    def save_inputs(self, folder: Path) -> None:
        changes: dict[str, Any] = {"depot": self.depot, "capacity": self.capacity}
        changes["unit"] = self.unit
        files = [] if self._earlier else self.instances or []
        of_streets, of_days = split_columns(self.columns, files, self.days)
        if self._earlier:
            _refuse_columns(of_streets)
            networks = self._earlier.saved_networks(**changes)
        else:
            self.street_columns = of_streets or self.street_columns
            changes |= {"demand_per_length": self.demand_per_length, "column": self.street_columns}
            networks = [load_instance(name, **changes) for name in files]
        self.networks = []
        for number, each in enumerate(networks, start=1):
            write_streets(each, folder / f"streets-{number}.csv")
            depot = str(each.nodes[each.depot])
            fleet = each.capacity, each.vehicles, each.unloading_cost, each.unit
            self.networks.append(SavedNetwork(each.name, depot, *fleet))
        if self.days:
            if len(networks) > 1:
                raise InputError("recorded days belong to one instance, not to several")
            days = self._earlier_days and self._earlier_days._days_for(networks[0])
            days = days or read_days(
                self.days, networks[0], column=of_days, missing_demand=self.missing_demand
            )
            write_days(networks[0], days, folder / _DAYS_FILE)

    def saved_networks(self, **changes: Any) -> list[Instance]:
        """The run's networks, in the unit of their files. `changes` are for `load_instance`."""
        unit = changes.pop("unit", None)
        changes = {name: value for name, value in changes.items() if value is not None}
        uncertainty = {name: getattr(self, name) for name in UNCERTAINTY}
        networks = []
        for number, saved in enumerate(self.networks, start=1):
            file = self.folder.inputs / f"streets-{number}.csv"
            own = {name: getattr(saved, name) for name in ("depot", "capacity", "vehicles")}
            network = read_streets(file, **own | changes, stored=True)
            kept = {name: getattr(saved, name) for name in ("name", "unloading_cost", "unit")}
            networks.append(with_unit(replace(network, **kept, **uncertainty), unit))
        return networks

    def timed(self, network: Instance) -> Instance:
        """Turn a network's costs into minutes, if there is a shift or a speed."""
        if self.shift is None and self.speed is None and self.serving_speed is None:
            return network
        timed = in_minutes(network, self.speed, self.serving_speed)
        if timed.unit == "min" and (self.shift or 0) > _MINUTES_IN_A_DAY:
            raise InputError(f"--shift is in minutes, and {self.shift:g} are more than a day")
        return timed

    def saved_days(self, network: Instance) -> Samples | None:
        """The run's recorded days, if it has any."""
        return read_stored_days(self.folder.inputs / _DAYS_FILE, network) if self.days else None

    def _days_for(self, network: Instance) -> Samples | None:
        """Recorded days stand in for demands and costs, so they would hide any change to those."""
        if _amounts(network) != _amounts(self.saved_networks()[0]):
            raise InputError(
                "that run's days are of its own streets, row for row; name --days again"
            )
        return self.saved_days(network)

    @cached_property
    def scenarios(self) -> list[Scenario]:
        """Every saved network with every fleet size."""
        if not (networks := self.saved_networks()):
            raise InputError("the content is damaged: it lists no network", self.folder.settings)
        timed, days = list(map(self.timed, networks)), self.saved_days(networks[0])
        days = days and days_in_minutes(days, networks[0], timed[0])
        fleets: Any = self.vehicles or [None]
        return [Scenario(each, fleet, days) for each in timed for fleet in fleets]

    @property
    def goal(self) -> Objective:
        return Objective(self.objective, self.shift, self.overtime_price)

    def problem(self) -> Problem:
        return problem_of(self.scenarios, self.goal, threads=self.threads)

    def library(self, is_alone: bool) -> list[Path]:
        return [LIBRARY]

    def summary(self, result: Result) -> Summary:
        """Test the new and the old policy on each network with each fleet."""
        policies = {"": result.best} | ({_OLD: result.old} if result.old else {})
        cases = []
        for scenario in self.scenarios:
            case = {"instance": scenario.instance.name, "vehicles": scenario.fleet}
            for prefix, means in self.tested(policies, scenario).items():
                case |= {prefix + measure: mean for measure, mean in means.items()}
            cases.append(case)
        return {"cases": cases}

    def tested(
        self, policies: Mapping[str, Any], scenario: Scenario
    ) -> dict[str, dict[str, float]]:
        """Each policy's means on the test days. ``test_cost`` is the objective, as in the log."""
        network, days, fleet = scenario.instance, scenario.test_days, scenario.fleet
        found = outcomes_of(network, policies.values(), days, fleet, None, self.threads, self.shift)
        measures = {
            "test_cost": self.goal.of(found),
            "total_cost": found.cost,
            "makespan": found.makespan,
        }
        if self.shift:
            measures["days_over_shift"] = found.makespan > self.shift
        return {
            name: {measure: float(values[row].mean()) for measure, values in measures.items()}
            for row, name in enumerate(policies)
        }

    def headings(self) -> dict[str, str]:
        """The measures of `tested` that differ from one another, with their headings."""
        headings = {"test_cost": f"Test {self.goal.title}"}
        if self.goal.title != "cost":
            headings["total_cost"] = "Cost"
        if self.objective != "makespan":
            headings["makespan"] = "Makespan"
        units = {unit_name(scenario.instance) for scenario in self.scenarios}
        headings = with_units(headings, units.pop() if len(units) == 1 else "")
        return headings | (DAYS_OVER if self.shift else {})

    def report(self, summary: Summary) -> Report:
        headings = self.headings()
        headings |= {_OLD + key: f"Its {heading.lower()}" for key, heading in headings.items()}
        headings[_OLD + "test_cost"] = "Old policy, unchanged"
        shown = [key for key in headings if key in summary["cases"][0]]
        rows = [
            (case["instance"], case["vehicles"], *(cell(key, case[key]) for key in shown))
            for case in summary["cases"]
        ]
        networks = {each.instance: each.recorded for each in self.scenarios}
        remarks = [
            f"{each.name}: {described(each, networks[each], self.shift)}" for each in networks
        ]
        return Report(["Instance", "Vehicles", *(headings[key] for key in shown)], rows, remarks)


def _amounts(network: Instance) -> list[tuple[object, ...]]:
    streets = map(network.edge, range(network.n_edges))
    return [
        ({str(e.tail), str(e.head)}, e.one_way and str(e.tail), e.cost, e.demand) for e in streets
    ]


def read_network(name: str, **changes: Any) -> tuple[Instance, Routing | None]:
    """Load an instance, or the network and fleet of a run's folder. Return that run too.

    The `changes` are for `load_instance`.
    """
    folder = RunFolder(Path(name))
    if not folder.exists():
        return load_instance(name, **changes), None
    if changes.pop("demand_per_length", None) is not None:
        raise InputError(_HAS_ITS_DEMANDS)
    _refuse_columns(changes.pop("column", None))
    run = Routing.load(folder)
    if len(run.networks) != 1:
        raise InputError("this run has several instances; name one, and then the run", name)
    if changes.get("vehicles") is None and run.vehicles:
        if len(run.vehicles) > 1:
            raise InputError("this run has several fleet sizes; choose one with --vehicles", name)
        [changes["vehicles"]] = run.vehicles
    return run.saved_networks(**changes)[0], run


def _refuse_columns(meanings: Mapping[str, str] | None) -> None:
    if meanings:
        raise InputError(f"no file that is named has the --column {min(meanings)!r:.40}")


def split_columns(
    columns: list[str] | None, instances: Sequence[str], days: Path | None
) -> tuple[dict[str, str], dict[str, str]]:
    """Return what --column says of the streets, and what of the days: each file gets its own."""
    meanings = meanings_of(columns, OF_STREETS | OF_DAYS if days else OF_STREETS)
    of_streets, of_days = {}, {}
    for heading, meaning in meanings.items():
        if days and meaning in (*OF_DAYS, IGNORE) and has_heading(days, heading):
            of_days[heading] = meaning
        lists = filter(is_street_list, instances if meaning in (*OF_STREETS, IGNORE) else ())
        # The streets' reader also gets what neither file has, and refuses it.
        if heading not in of_days or any(has_heading(file, heading) for file in lists):
            of_streets[heading] = meaning
    return of_streets, of_days


def with_units(headings: Mapping[str, str], unit: str) -> dict[str, str]:
    """Add the unit of the costs, if they have one, to a table's headings."""
    return {key: f"{heading} ({unit})" if unit else heading for key, heading in headings.items()}


def cell(measure: str, value: float) -> str:
    """Spell a measure's value for a table."""
    return f"{value:.1%}" if measure.endswith(tuple(DAYS_OVER)) else f"{value:,.2f}"


def described(instance: Instance, recorded: Samples | None, shift: float | None) -> str:
    """Read a network back, so that a slip in a file or an option shows."""
    uncertainty = (
        f"SD of demand {instance.demand_sd:g}, of cost {instance.cost_sd:g}, "
        f"closures {instance.closure_probability:g}"
    )
    demand = instance.demand if recorded is None else recorded.demand.mean(axis=0)
    unit = unit_name(instance) or "the file's own unit"
    one_way = int(instance.one_way.sum())
    return (
        f"{counted(instance.n_nodes, 'node')}, {counted(instance.n_tasks, 'task')}, "
        + (f"{counted(one_way, 'one-way street')}, " if one_way else "")
        + (f"unloading cost {instance.unloading_cost:g}, " if instance.unloading_cost else "")
        + f"demand {demand[instance.required].sum():,.7g}, capacity {instance.capacity:,.7g}, "
        f"depot {instance.nodes[instance.depot]}; "
        f"{uncertainty if recorded is None else 'recorded days'}; "
        + (f"costs and the shift of {shift:g} in {unit}" if shift else f"costs in {unit}")
    )
