"""Studies: many runs of several methods on several scenarios, with statistics and a report."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from deap_transfer.study.algorithm import Algorithm
    from deap_transfer.study.question import does_transfer_help
    from deap_transfer.study.report import write_report
    from deap_transfer.study.results import Results
    from deap_transfer.study.runner import run_study
    from deap_transfer.study.spec import Study

__all__ = ["Algorithm", "Results", "Study", "does_transfer_help", "run_study", "write_report"]

_MODULES = {
    "Algorithm": "algorithm",
    "Results": "results",
    "Study": "spec",
    "does_transfer_help": "question",
    "run_study": "runner",
    "write_report": "report",
}


def __getattr__(name: str) -> Any:
    # Every worker imports this package, and has no use for pandas, SciPy or Matplotlib.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
