import deap_transfer as dt
from deap_transfer.study import run_study
from deap_transfer.study.plan import run_seed
from tests.study import toy
from tests.study.making import toy_study


def test_a_method_with_a_budget_is_retrain(tmp_path):
    methods = "{ method = 'retrain', budget = 600 }, { method = 'none', budget = 500 }"
    study = toy_study(tmp_path, ('"none", "ppt"', methods), ("runs = 3", "runs = 1"))
    runs = run_study(study, tmp_path / "out", workers=1).runs.set_index(["scenario", "method"])
    assert 500 < runs.loc[("down", "retrain"), "evaluations"] <= 600
    alone = dt.retrain(toy.make(slope=1), budget=500, seed=run_seed(0, 0, 0))
    assert runs.loc[("down", "none"), "policy"] == str(alone.best)
