"""Typical decisions on an instance, by which policies can be told apart."""

from __future__ import annotations

import numpy as np

from deap_transfer.kernel.choices import CANDIDATES
from deap_transfer.search.problem import Stream, sample_stream
from deap_transfer.ucarp.model.instance import Instance
from deap_transfer.ucarp.policies.primitives import TERMINALS
from deap_transfer.ucarp.policies.priorities import as_priority
from deap_transfer.ucarp.simulation.fleet import Fleet, Vehicle
from deap_transfer.ucarp.simulation.plain import Day

REFERENCE_RULES = ("ps1", "ps2", "ps3", "ps4", "ps5")
_SITUATIONS = 96
_NEAREST = 6  # good policies choose among the nearest arcs; the other candidates are random


def typical_situations(instance: Instance, fleet: int) -> np.ndarray:
    """``[terminal, situation, candidate]``, from one day under each of the `REFERENCE_RULES`."""
    rng = sample_stream(Stream.SITUATIONS)
    share = 1.5 * _SITUATIONS / (len(REFERENCE_RULES) * instance.n_tasks)
    seen: list[list[np.ndarray]] = []

    class Recorder(Fleet):
        def choose(self, vehicle: Vehicle, candidates: np.ndarray) -> int:
            if not seen or rng.random() < share:
                distances = self.dist[vehicle.node, self.tail[candidates]]
                by_distance = candidates[np.argsort(distances, kind="stable")]
                far = rng.permutation(np.arange(_NEAREST, len(candidates)))
                picks = [*by_distance[:_NEAREST], *by_distance[far]][:CANDIDATES]
                # In the order that breaks ties. Repeats of the last one are never chosen.
                picks.sort(key=lambda arc: (self.tail[arc], self.head[arc], arc))
                arcs = np.array(picks + picks[-1:] * (CANDIDATES - len(picks)))
                seen.append(
                    [np.full(CANDIDATES, self.terminal(t, vehicle, arcs)) for t in TERMINALS]
                )
            return super().choose(vehicle, candidates)

    days = instance.sample(len(REFERENCE_RULES), rng)
    for rule, sample in zip(REFERENCE_RULES, days, strict=True):
        Day(Recorder(instance, as_priority(rule, None), fleet), sample).run()
    return rng.permutation(np.array(seen))[:_SITUATIONS].transpose(1, 0, 2)
