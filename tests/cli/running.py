"""Run the command in this process."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from typing import NamedTuple
from unittest.mock import patch

import pytest
from typer.main import get_command

from deap_transfer.cli import main


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)

    @property
    def error(self):
        """The one line that a user's mistake must end in."""
        assert self.code != 0
        assert not self.out
        [line] = [line for line in self.err.splitlines() if not line.startswith("Compiling")]
        assert line.startswith("Error: ")
        return line


@cache
def _parsers(app, *_groups):
    """Typer builds every command's parser at each call, which takes longer than most commands."""
    return get_command(app)


def run(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with (
        patch("typer.main.get_command", lambda app: _parsers(app, *app.registered_groups)),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as exit_,
    ):
        main([str(argument) for argument in arguments])
    return Outcome(exit_.value.code or 0, out.getvalue(), err.getvalue())
