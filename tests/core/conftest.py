import warnings

import pytest

from deap_transfer import TransferWarning
from deap_transfer.trees.randomness import seeded
from tests.core.making import arithmetic


@pytest.fixture(autouse=True)
def _seeded_and_strict():
    """Every test has the same random numbers, and must expect each of our warnings."""
    with seeded(0), warnings.catch_warnings(action="error", category=TransferWarning, append=True):
        yield


@pytest.fixture
def pset():
    return arithmetic()
