"""``ucarp retrain``."""

from __future__ import annotations

from typing import Annotated

from deap_transfer.cli.ucarp.options import RunOptions, gp_option, with_run_options
from deap_transfer.search.retraining.schedule import DEFAULT_BUDGET

_BUDGET = gp_option(
    "The most simulations to spend on each instance and fleet; train spends 256,000."
)


@with_run_options
def retrain(options: RunOptions, budget: Annotated[int, _BUDGET] = DEFAULT_BUDGET) -> None:
    """Retrain in the recommended way after a change, from the runs that --from names.

    Without --from it starts from random trees. The paper's transfer methods are in ucarp train.
    """
    from deap_transfer.cli.ucarp.jobs import Retraining
    from deap_transfer.cli.ucarp.running import carry_out

    carry_out(Retraining, options, label="retrain", budget=budget)
