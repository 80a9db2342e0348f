"""Typical decisions on an instance, by which policies can be told apart."""

from __future__ import annotations

import numpy as np

from deap_transfer.kernel.choices import CANDIDATES
from deap_transfer.search.problem import Stream, sample_stream
from deap_transfer.ucarp.model.instance import Instance
from deap_transfer.ucarp.policies.primitives import TERMINALS
from deap_transfer.ucarp.policies.priorities import as_priority
from deap_transfer.ucarp.simulation.plain import Arc, Day, Vehicle

REFERENCE_RULES = ("ps1", "ps2", "ps3", "ps4", "ps5")
_SITUATIONS = 96
_NEAREST = 6  # good policies choose among the nearest arcs; the other candidates are random


def typical_situations(instance: Instance, fleet: int) -> np.ndarray:
    """``[terminal, situation, candidate]``, from one day under each of the `REFERENCE_RULES`."""
    rng = sample_stream(Stream.SITUATIONS)
    share = 1.5 * _SITUATIONS / (len(REFERENCE_RULES) * instance.n_tasks)
    seen: list[list[list[float]]] = []

    class Recorder(Day):
        def choose(self, vehicle: Vehicle, candidates: list[Arc]) -> Arc:
            if not seen or rng.random() < share:
                by_distance = sorted(candidates, key=lambda arc: self.dist(vehicle.node, arc.tail))
                far = rng.permutation(np.arange(_NEAREST, len(candidates)))
                picks = [*by_distance[:_NEAREST], *(by_distance[index] for index in far)]
                # In the order that breaks ties. Repeats of the last one are never chosen.
                arcs = sorted(picks[:CANDIDATES])
                arcs += arcs[-1:] * (CANDIDATES - len(arcs))
                seen.append([[self.terminal(t, vehicle, arc) for arc in arcs] for t in TERMINALS])
            return super().choose(vehicle, candidates)

    days = instance.sample(len(REFERENCE_RULES), rng)
    for rule, sample in zip(REFERENCE_RULES, days, strict=True):
        Recorder(instance, as_priority(rule, None), sample, fleet).run()
    return rng.permutation(np.array(seen))[:_SITUATIONS].transpose(1, 0, 2)
