"""Explaining the pause when Numba compiles."""

from __future__ import annotations

from contextlib import AbstractContextManager

from numba.core import event

from deap_transfer.cli.common import note


class _Announcer(event.Listener):
    announced = False

    def on_start(self, event: event.Event) -> None:
        if not self.announced:
            self.announced = True
            note("Compiling with Numba. This can take half a minute; later runs use its cache.")

    def on_end(self, event: event.Event) -> None:
        pass


def announcing_compilation() -> AbstractContextManager[object]:
    """Within this context, say once that Numba is compiling. Loading from its cache is silent."""
    return event.install_listener("numba:compile", _Announcer())
