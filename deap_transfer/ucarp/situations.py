"""Recording the decisions of a day: an expert's for `Imitation`, and typical ones for pruning."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import cycle
from typing import Any

import numpy as np
from deap import gp

from deap_transfer.errors import InputError
from deap_transfer.kernel.choices import CANDIDATES
from deap_transfer.search.experts import Ask, Decision, Inputs, asking, ranks
from deap_transfer.search.streams import Stream, sample_stream
from deap_transfer.ucarp.model.instance import Instance
from deap_transfer.ucarp.model.samples import Sample
from deap_transfer.ucarp.model.scenario import Scenario
from deap_transfer.ucarp.policies.primitives import DEFAULT_TERMINALS, LANGUAGE, TERMINALS
from deap_transfer.ucarp.policies.priorities import as_expression, as_priority
from deap_transfer.ucarp.simulation.fleet import Fleet, Vehicle
from deap_transfer.ucarp.simulation.plain import Day

INPUTS = Inputs(tuple(TERMINALS), len(DEFAULT_TERMINALS))
REFERENCE_RULES = ("ps1", "ps2", "ps3", "ps4", "ps5")
_SITUATIONS = 96
_NEAREST = 6  # good policies choose among the nearest arcs; the other candidates are random
_DECISIONS_PER_DAY = 100  # about so many are kept, so that a long day is not all that is seen


def watch(
    scenarios: Sequence[Scenario],
    expert: Any,
    pset: gp.PrimitiveSetTyped,
    rng: np.random.Generator,
    apprentice: Ask | None,
) -> tuple[Inputs, Iterator[Decision]]:
    """Run training days for as long as is asked, as the apprentice or else the expert would."""
    ask, seen = _asking(expert, pset), list[Decision]()

    def choose(fleet: Fleet, vehicle: Vehicle, candidates: np.ndarray) -> int:
        arcs, rows = _described(fleet, vehicle, candidates)
        scores = ranks(ask(rows))
        if rng.random() * fleet.n_tasks < _DECISIONS_PER_DAY:
            seen.append(Decision(rows, scores))
        return arcs.item((ranks(apprentice(rows)) if apprentice else scores).argmin())

    def decisions() -> Iterator[Decision]:
        for scenario in cycle(scenarios):
            _run_day(scenario, "nearest", next(iter(scenario.draw(rng, 1))), choose)
            yield from (seen[index] for index in rng.permutation(len(seen)))
            seen.clear()

    return INPUTS, decisions()


def typical_situations(instance: Instance, size: int) -> np.ndarray:
    """Return decisions that tell policies apart, as ``[terminal, situation, candidate]``.

    They come from one day under each of the `REFERENCE_RULES`.
    """
    rng, scenario = sample_stream(Stream.SITUATIONS), Scenario(instance, size)
    share = 1.5 * _SITUATIONS / (len(REFERENCE_RULES) * instance.n_tasks)
    seen: list[np.ndarray] = []

    def choose(fleet: Fleet, vehicle: Vehicle, candidates: np.ndarray) -> int:
        if not seen or rng.random() < share:
            distances = fleet.dist[vehicle.node, fleet.tail[candidates]]
            by_distance = candidates[np.argsort(distances, kind="stable")]
            far = rng.permutation(np.arange(_NEAREST, len(candidates)))
            picks = [*by_distance[:_NEAREST], *by_distance[far]][:CANDIDATES]
            _, rows = _described(fleet, vehicle, np.sort(picks))
            # Repeats of the last candidate fill the table. They lose every tie to it.
            seen.append(np.pad(rows, [(0, CANDIDATES - len(rows)), (0, 0)], "edge"))
        return Fleet.choose(fleet, vehicle, candidates)

    days = instance.sample(len(REFERENCE_RULES), rng)
    for rule, sample in zip(REFERENCE_RULES, days, strict=True):
        _run_day(scenario, rule, sample, choose)
    return np.ascontiguousarray(rng.permutation(np.array(seen))[:_SITUATIONS].transpose(2, 0, 1))


def _run_day(scenario: Scenario, rule: str, day: Sample, chooser: Callable[..., int]) -> None:
    """Simulate a day on which ``chooser(fleet, vehicle, candidates)`` makes every decision."""

    class Watched(Fleet):
        def choose(self, vehicle: Vehicle, candidates: np.ndarray) -> int:
            return chooser(self, vehicle, candidates)

    Day(Watched(scenario.instance, as_priority(rule, None), scenario.fleet), day).run()


def _described(fleet: Fleet, vehicle: Vehicle, arcs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the arcs in the order that breaks ties, and a row of every terminal for each."""
    arcs = arcs[np.lexsort((fleet.head[arcs], fleet.tail[arcs]))]
    columns = (fleet.terminal(name, vehicle, arcs) for name in TERMINALS)
    return arcs, np.column_stack(np.broadcast_arrays(*columns))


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
