import deap_transfer as dt
from deap_transfer import ucarp
from tests.cli.running import run


def test_retrain_is_the_librarys_and_keeps_its_budget_when_resumed(tmp_path):
    source, out = tmp_path / "source.json", tmp_path / "new"
    ucarp.train("town", population=30, generations=2).archive.save(source)
    command = ("ucarp", "retrain", "town", "-v", 3, "--from", source, "--out", out, "--json")
    printed = run(*command, "--budget", 900).json
    expected = dt.retrain(ucarp.problem("town", 3), dt.Archive.load(source), budget=900)
    assert (printed["best"], printed["test_cost"]) == (str(expected.best), expected.test_cost)
    assert printed["evaluations"] <= 900

    assert "900 for --budget" in run(*command, "--resume", "--budget", 2000).error
    assert run("ucarp", "retrain", "--resume", out, "--json").json == printed
    assert run("ucarp", "evaluate", "town", out, "-v", 3).code == 0


def test_a_tiny_budget_is_refused_before_anything_is_written(tmp_path):
    error = run("ucarp", "retrain", "town", "--budget", 5, "--out", tmp_path / "new").error
    assert "at least 500" in error
    assert not list(tmp_path.iterdir())
