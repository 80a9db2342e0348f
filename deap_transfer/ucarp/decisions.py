"""The decisions that an expert makes on an instance, for `Imitation` to learn from."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import cycle
from typing import Any, Protocol

import numpy as np
from deap import gp

from deap_transfer.errors import InputError
from deap_transfer.search.experts import Ask, Decision, Inputs, asking, ranks
from deap_transfer.ucarp.model.instance import Instance
from deap_transfer.ucarp.model.samples import Samples
from deap_transfer.ucarp.policies.primitives import DEFAULT_TERMINALS, LANGUAGE, TERMINALS
from deap_transfer.ucarp.policies.priorities import as_expression, as_priority
from deap_transfer.ucarp.simulation.fleet import Fleet, Vehicle
from deap_transfer.ucarp.simulation.plain import Day

INPUTS = Inputs(tuple(TERMINALS), len(DEFAULT_TERMINALS))
_DECISIONS_PER_DAY = 100  # about so many are kept, so that a long day is not all that is seen


class Scenario(Protocol):
    instance: Instance
    fleet: int

    def draw(self, rng: np.random.Generator, count: int) -> Samples: ...


def watch(
    scenarios: Sequence[Scenario],
    expert: Any,
    pset: gp.PrimitiveSetTyped,
    rng: np.random.Generator,
    apprentice: Ask | None,
) -> tuple[Inputs, Iterator[Decision]]:
    """Run training days for as long as is asked, as the apprentice or else the expert would."""
    ask, seen = _asking(expert, pset), list[Decision]()

    class Watched(Fleet):
        def choose(self, vehicle: Vehicle, candidates: np.ndarray) -> int:
            arcs = candidates[np.lexsort((self.head[candidates], self.tail[candidates]))]
            columns = (self.terminal(name, vehicle, arcs) for name in TERMINALS)
            rows = np.column_stack(np.broadcast_arrays(*columns))
            scores = ranks(ask(rows))
            if rng.random() * self.n_tasks < _DECISIONS_PER_DAY:
                seen.append(Decision(rows, scores))
            return arcs.item((ranks(apprentice(rows)) if apprentice else scores).argmin())

    def decisions() -> Iterator[Decision]:
        for scenario in cycle(scenarios):
            fleet = Watched(scenario.instance, as_priority("nearest", None), scenario.fleet)
            Day(fleet, next(iter(scenario.draw(rng, 1)))).run()
            yield from (seen[index] for index in rng.permutation(len(seen)))
            seen.clear()

    return INPUTS, decisions()


def _asking(expert: Any, pset: gp.PrimitiveSetTyped) -> Ask:
    """Take a routing policy as the simulator takes it, even if the target lacks its terminals."""
    is_ours = set(pset.arguments) <= set(TERMINALS)
    for symbols in (pset, LANGUAGE.pset) if is_ours else ():
        with suppress(InputError):
            priority = as_priority(as_expression(expert), symbols)
            break
    else:
        return asking(expert, pset, INPUTS)
    columns = [INPUTS.names.index(name) for name in priority.terminals]
    return lambda rows: priority.of_all(list(rows.T[columns]), len(rows))
