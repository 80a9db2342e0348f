"""An instance with one fleet, and the days on which policies are trained and tested for it."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from deap_transfer.errors import InputError
from deap_transfer.search.streams import Stream, sample_stream
from deap_transfer.ucarp.model.checks import checked_samples
from deap_transfer.ucarp.model.instance import Instance
from deap_transfer.ucarp.model.samples import Samples

TEST_SAMPLES = 500
_HELD_OUT_DAYS = 0.2


def held_out_samples(instance: Instance, count: int = TEST_SAMPLES) -> Samples:
    """The test samples: the same for every run on an instance, and never seen in training."""
    return instance.sample(count, sample_stream(Stream.TEST))


class Scenario:
    """An instance with one fleet. Its days are drawn at random, unless `days` were recorded.

    Attributes
    ----------
    recorded
        The recorded days that are for training, or None. The last fifth are the `test_days`.
    """

    def __init__(self, instance: Instance, fleet: int | None, days: Samples | None = None) -> None:
        self.instance, self.fleet = instance, instance.fleet(fleet)
        self.recorded: Samples | None = None
        if days is not None:
            if len(days := checked_samples(instance, days)) < 2:
                raise InputError("training on recorded days needs at least 2, to test on 1")
            held_out = max(1, round(_HELD_OUT_DAYS * len(days)))
            self.recorded, self.test_days = days[:-held_out], days[-held_out:]

    @cached_property
    def test_days(self) -> Samples:
        return held_out_samples(self.instance)

    def draw(self, rng: np.random.Generator, count: int) -> Samples:
        """Return training days. A recorded one comes again only after all the others."""
        if self.recorded is None:
            return self.instance.sample(count, rng)
        return self.recorded[np.resize(rng.permutation(len(self.recorded)), count)]
