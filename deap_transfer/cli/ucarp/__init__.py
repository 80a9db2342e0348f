"""The ``ucarp`` commands."""

import typer

from deap_transfer.cli.ucarp.evaluate import evaluate
from deap_transfer.cli.ucarp.export import export
from deap_transfer.cli.ucarp.retrain import retrain
from deap_transfer.cli.ucarp.train import train

app = typer.Typer(help="Evolve, score and export arc routing policies.", no_args_is_help=True)
for _command in (train, retrain, evaluate, export):
    app.command()(_command)
