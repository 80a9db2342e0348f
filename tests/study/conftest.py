import pytest

from deap_transfer.study import run_study
from tests.study.making import toy_study


@pytest.fixture(scope="session")
def unbroken(tmp_path_factory):
    """The toy study, run in one go on one worker: its folder and its results."""
    home = tmp_path_factory.mktemp("unbroken")
    return home / "out", run_study(toy_study(home), home / "out", workers=1)
