"""Reading whatever file a method can learn from."""

from __future__ import annotations

from pathlib import Path

from deap_transfer.archive import Archive
from deap_transfer.io.files import StrPath
from deap_transfer.methods.expressions import Expressions


def load_source(path: StrPath) -> Archive | Expressions:
    """Read an archive, a text file of expressions, PySR's hall of fame or ECJ's statistics.

    The content tells which it is, not the name. `Auto` and `Graft` take either result.
    """
    return Expressions.load(path) if holds_expressions(path) else Archive.load(path)


def holds_expressions(path: StrPath) -> bool:
    """Tell a text file of expressions from a JSON document, plain or gzipped."""
    with Path(path).open("rb") as file:
        start = file.read(1024).removeprefix(b"\xef\xbb\xbf").lstrip()
    return not start.startswith((b"\x1f\x8b", b"{"))
