"""Options and arguments that several routing commands take."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from deap_transfer.cli.commands import refuse_options

if TYPE_CHECKING:
    from deap_transfer.ucarp import Instance
    from deap_transfer.ucarp.domain import Routing

INSTANCE_HELP = (
    "A file (CSV, Excel, GraphML, CARP), a built-in network (town, city) or a benchmark (gdb1)."
)
POLICY_HELP = "An expression, a rule (nearest, ps1 to ps5), a run's folder, or a file."
NETWORK, UNCERTAINTY, SHIFTS = "Network", "Uncertainty", "Shifts"  # panels of the help

_INSTANCE_OR_RUN = typer.Argument(
    help=f"{INSTANCE_HELP} Or a run's folder, for its network and fleet."
)
DepotOption = Annotated[
    str | None,
    typer.Option(
        help="The depot's node, or its place, as in 60.17,24.94.", rich_help_panel=NETWORK
    ),
]
CapacityOption = Annotated[
    float | None,
    typer.Option(help="What a vehicle holds, for a street list.", rich_help_panel=NETWORK),
]
FleetOption = Annotated[
    int | None,
    typer.Option(
        "--vehicles", "-v", help="The fleet size.", show_default="its own", rich_help_panel=NETWORK
    ),
]
PerLengthOption = Annotated[
    float | None,
    typer.Option(
        help="Give every street this demand for each unit of its length.", rich_help_panel=NETWORK
    ),
]
ColumnOption = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="HEADING=MEANING",
        help="What a column of the streets or days holds, such as demand, or ignore. Repeatable.",
        rich_help_panel=NETWORK,
    ),
]
ShiftOption = Annotated[
    float | None,
    typer.Option(
        help="A shift in minutes, or in the costs' own unit if they are neither lengths nor times. "
        "A longer route pays overtime.",
        rich_help_panel=SHIFTS,
    ),
]
OvertimeOption = Annotated[
    float | None,
    typer.Option(
        help="What each unit of overtime adds to the cost.",
        show_default="1",
        rich_help_panel=SHIFTS,
    ),
]
SpeedOption = Annotated[
    float | None,
    typer.Option(help="Of driving, in km/h. Costs become minutes.", rich_help_panel=SHIFTS),
]
ServingSpeedOption = Annotated[
    float | None,
    typer.Option(help="Of serving, in km/h.", show_default="the same", rich_help_panel=SHIFTS),
]
UnitOption = Annotated[
    str | None,
    typer.Option(
        help="Of the costs, if their heading names none: m, km, mi, ft, s, min or h.",
        rich_help_panel=SHIFTS,
    ),
]
MissingDemandOption = Annotated[
    Literal["zero", "expected"] | None,
    typer.Option(
        case_sensitive=False,
        help="What a task's demand was on a recorded day that leaves it out.",
        rich_help_panel=UNCERTAINTY,
    ),
]
DEMAND_SD = typer.Option(
    help="A demand's standard deviation, as a share of its mean.", rich_help_panel=UNCERTAINTY
)
COST_SD = typer.Option(help="The same for the cost of driving a road.", rich_help_panel=UNCERTAINTY)
CLOSURES = typer.Option(help="The chance that a road is closed.", rich_help_panel=UNCERTAINTY)


@dataclass
class Network:
    """The options that name one network and its fleet."""

    instance: Annotated[str, _INSTANCE_OR_RUN]
    vehicles: FleetOption = None
    depot: DepotOption = None
    capacity: CapacityOption = None
    demand_per_length: PerLengthOption = None
    columns: ColumnOption = None

    def read(
        self, days: Path | None = None, unit: str | None = None
    ) -> tuple[Instance, Routing | None, dict[str, str]]:
        """Return the network, the run that holds it if any, and what --column says of the days."""
        from deap_transfer.ucarp.domain import read_network, split_columns

        of_streets, of_days = split_columns(self.columns, [self.instance], days)
        options = ("vehicles", "depot", "capacity", "demand_per_length")
        changes = {name: getattr(self, name) for name in options}
        return *read_network(self.instance, **changes, column=of_streets, unit=unit), of_days


def check_days(days: Path | None, *drawing: str) -> None:
    """Refuse the options that do not suit the kind of days. `drawing` names more for drawn ones."""
    if days:
        drawing += ("demand_sd", "cost_sd", "closure_probability")
        refuse_options(*drawing, since="recorded --days replace drawn ones")
    else:
        refuse_options("missing_demand", since="it is for the file that --days names")
