"""``deap-transfer binpack``."""

import typer

from deap_transfer.cli.binpack import learning, packing

app = typer.Typer(help="Online bin packing: make policies and use them.", no_args_is_help=True)
app.command()(packing.pack)
app.command()(packing.compare)
app.command()(learning.evolve)
app.command()(learning.learn)
app.command()(learning.train)
