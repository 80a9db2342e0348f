import shutil
import warnings

import pytest

from deap_transfer.study import run_study
from tests.study.making import toy_study


@pytest.fixture(scope="session")
def unbroken(tmp_path_factory):
    """The toy study, run in one go on one worker: its folder and its results."""
    home = tmp_path_factory.mktemp("unbroken")
    with warnings.catch_warnings(action="ignore"):  # of too few runs
        return home / "out", run_study(toy_study(home), home / "out", workers=1)


@pytest.fixture
def folder(unbroken, tmp_path):
    """A copy of the finished toy study's folder."""
    return shutil.copytree(unbroken[0], tmp_path / "out")
