"""Ctrl-C while the command is still importing the package ends it without a traceback."""

import os
import signal
import sys

_named = {os.path.basename(word).removesuffix(".exe") for word in sys.orig_argv[1:3]}  # noqa: PTH119
_is_command = "deap-transfer" in _named or (sys.argv[:1] == ["-m"] and "deap_transfer" in _named)
_is_quiet = _is_command and signal.getsignal(signal.SIGINT) is signal.default_int_handler
if _is_quiet:
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def finish() -> None:
    """Let Ctrl-C raise `KeyboardInterrupt` again."""
    if _is_quiet:
        signal.signal(signal.SIGINT, signal.default_int_handler)
