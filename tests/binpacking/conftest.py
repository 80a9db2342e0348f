import numpy as np
import pytest

from deap_transfer import binpacking as bp


@pytest.fixture(scope="session")
def optimal():
    """The optimal matrix of Figure 1 in Asta et al."""
    scores = np.full((7, 4), 2)
    scores[3, 2] = scores[4, 3] = 1
    return bp.PolicyMatrix(bp.UBP(6, 2, 3), scores)


@pytest.fixture(scope="session")
def experts():
    distributions = bp.UBP(15, 5, 10), bp.UBP(30, 4, 20), bp.UBP(40, 10, 20)
    return [bp.evolve_matrix(d, seed=0, generations=100, items=3_000) for d in distributions]


@pytest.fixture(scope="session")
def apprentice(experts):
    return bp.Apprentice(n_restarts=3, n_items=20_000, random_state=0).fit(experts)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
