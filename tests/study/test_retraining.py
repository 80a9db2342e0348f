import pytest

import deap_transfer as dt
from deap_transfer.study import run_study
from deap_transfer.study.plan import Schedule
from deap_transfer.study.seeding import run_seed
from tests.study import toy
from tests.study.making import run_counting, toy_study

pytestmark = pytest.mark.filterwarnings("ignore:no win")


def test_a_method_with_a_budget_is_retrain(tmp_path):
    methods = "{ method = 'retrain', budget = 600 }, { method = 'none', budget = 500 }"
    study = toy_study(tmp_path, ('"none", "ppt"', methods), ("runs = 3", "runs = 1"))
    runs = run_study(study, tmp_path / "out", workers=1).runs.set_index(["scenario", "method"])
    assert 500 < runs.loc[("down", "retrain"), "evaluations"] <= 600
    alone = dt.retrain(toy.make(slope=1), budget=500, seed=run_seed(0, 0, 0))
    assert runs.loc[("down", "none"), "policy"] == str(alone.best)


def test_runs_from_before_retrain_changed_are_kept_but_never_joined_by_new_ones(
    tmp_path, monkeypatch
):
    def run(runs):
        methods = '"ppt"', "{ name = 'alone', method = 'none', budget = 500 }"
        study = toy_study(tmp_path, methods, ("runs = 3", f"runs = {runs}"))
        return run_counting(study, tmp_path / "out")[1]

    with monkeypatch.context() as release:
        release.setattr(Schedule, "revise", lambda *_: None)
        run(1)
    assert run(1) == {}
    with pytest.warns(dt.TransferWarning, match="changed for 2 of the 4 .* such as 'alone'"):
        assert run(2) == {"Full runs": 2 + 4}  # one more of train, but both of retrain
    assert run(2) == {}
