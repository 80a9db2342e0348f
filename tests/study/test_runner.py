import operator
import random
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from deap import gp

import deap_transfer as dt
from deap_transfer import binpacking, ucarp
from deap_transfer.errors import InputError, TransferWarning
from deap_transfer.io.files import locked
from deap_transfer.search.problem import Problem
from deap_transfer.study import Results, Study, run_study
from deap_transfer.study.seeding import run_seed, seeded_run
from tests.study import toy
from tests.study.making import SETTINGS, run_counting, tables, toy_study

pytestmark = pytest.mark.filterwarnings("ignore:no win")


def test_a_run_equals_training_by_hand_with_the_same_seed_for_each_method(unbroken):
    runs = unbroken[1].runs.set_index(["scenario", "method", "run"])
    seed = int(runs.seed["up", "ppt", 2])
    source = dt.train(toy.make(2), seed=run_seed(0, 2, stream=1), **SETTINGS)
    target = toy.make(3)
    for method, transfer in (("none", None), ("ppt", dt.PPT(source.archive, seed=seed))):
        result = dt.train(target, seed=seed, transfer=transfer, **SETTINGS)
        row = runs.loc["up", method, 2]
        assert (row.policy, row.final_test) == (str(result.best), result.test_cost)
        assert (row.first_best, row.first_mean) == tuple(
            map(result.logbook[0].get, ("best", "mean"))
        )
        curve = unbroken[1].generations.query("scenario == 'up' and method == @method and run == 2")
        assert list(curve.test) == list(target.test_costs(result.champions))
    assert runs.seed.nunique() == 3


def test_a_study_leaves_no_copies_of_the_users_files(tmp_path, monkeypatch):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr("tempfile.TemporaryDirectory", partial(TemporaryDirectory, dir=temporary))
    copies = []

    def note_copies(_):
        copies.extend(temporary.rglob("toy.py"))

    run_study(toy_study(tmp_path), tmp_path / "out", workers=1, on_progress=note_copies)
    assert copies
    assert not list(temporary.iterdir())


def test_only_what_is_missing_is_done_and_sources_are_shared(unbroken, folder, tmp_path):
    results, done = run_counting(toy_study(tmp_path), folder)
    assert (done, tables(results)) == ({}, tables(unbroken[1]))

    more = toy_study(tmp_path, ("runs = 3", "runs = 4"), ('"ppt"', '"ppt", "fulltree"'))
    results, done = run_counting(more, folder)
    assert done == {"Sources": 1, "Full runs": 2 * 3 * 4 - 12}
    earlier = results.runs.query("run < 3 and method != 'fulltree'")
    assert earlier.to_csv(index=False) == unbroken[1].runs.to_csv(index=False)


def test_a_study_goes_on_from_its_published_results(unbroken, folder, tmp_path):
    for last in folder.glob("*/*/2.json"):
        last.unlink()
    Results.load(folder).save(tmp_path / "published" / "results.json.gz")
    results, done = run_counting(toy_study(tmp_path), tmp_path / "published")
    assert (done, tables(results)) == ({"Sources": 1, "Full runs": 4}, tables(unbroken[1]))


def test_a_method_that_needs_every_generation_gets_them(unbroken, folder, tmp_path):
    results, done = run_counting(toy_study(tmp_path, ('"ppt"', '"ppt", "bestgen"')), folder)
    assert (done, results.missing) == ({"Sources": 3, "Full runs": 6}, 0)
    archives = [dt.Archive.load(path) for path in folder.glob("sources/*/*")]
    assert sorted(len(archive.generations) for archive in archives) == [1, 1, 1, 3, 3, 3]


def test_first_generations_equal_those_of_full_runs_and_can_be_completed(unbroken, tmp_path):
    part = toy_study(tmp_path, ("runs = 3", "runs = 3\nfull_runs = 1"))
    results, done = run_counting(part, tmp_path / "out")
    assert done == {"Sources": 3, "First generations": 8, "Full runs": 4}
    first = ["first_test", "first_best", "first_mean"]
    assert results.runs[first].equals(unbroken[1].runs[first])
    assert (results.runs.final_test.count(), results.missing) == (4, 0)

    whole, done = run_counting(toy_study(tmp_path), tmp_path / "out")
    assert (done, tables(whole)) == ({"Full runs": 8}, tables(unbroken[1]))


def test_results_from_changed_settings_are_left_out_but_not_lost(unbroken, folder, tmp_path):
    with pytest.warns(TransferWarning, match="changed for 4 of the 4"):
        results, done = run_counting(toy_study(tmp_path, ("samples = 3", "samples = 2")), folder)
    assert done == {"Sources": 3, "Full runs": 12}
    assert set(Results.load(folder).runs.evaluations) == {16 * 3 * 2}
    assert tables(Results.load(folder / "earlier/results-1.json.gz")) == tables(unbroken[1])

    with pytest.warns(TransferWarning):
        results, done = run_counting(toy_study(tmp_path), folder)
    assert (done, tables(results)) == ({}, tables(unbroken[1]))


@pytest.mark.filterwarnings("ignore:settings or files have changed")
def test_a_changed_input_file_or_module_is_a_changed_setting(tmp_path):
    study = toy_study(
        tmp_path,
        ("toy.py:make", "own.py:build"),
        ("runs = 3", "runs = 1"),
        ("slope = 3", "slope = 3, data = 'offset.txt'"),
    )
    (tmp_path / "own.py").write_text("from toy import make as build")
    (tmp_path / "offset.txt").write_text("0")
    before, _ = run_counting(study, tmp_path / "out")

    (tmp_path / "offset.txt").write_text("50")
    after, done = run_counting(study, tmp_path / "out")
    assert done == {"Full runs": 2}
    assert list(after.runs.final_test > before.runs.final_test + 40) == [True, True, False, False]

    with (tmp_path / "toy.py").open("a") as imported:
        imported.write("EDITED = True\n")
    assert run_counting(study, tmp_path / "out")[1] == {"Sources": 1, "Full runs": 4}


def test_a_damaged_record_is_made_again(unbroken, folder, tmp_path):
    next(folder.glob("runs/*/1.json")).write_text('{"version": 1, "seed"')
    with pytest.warns(TransferWarning, match="counts as missing"):
        results, done = run_counting(toy_study(tmp_path), folder)
    assert (done, tables(results)) == ({"Full runs": 1}, tables(unbroken[1]))


@pytest.mark.parametrize(
    ("old", "fault", "failed", "message"),
    [
        ("slope = 3", "raise", ["none", "ppt"], "RuntimeError: the simulator broke"),
        ("slope = 3", "crash", ["none", "ppt"], "its process crashed or was killed"),
        ("slope = 2", "raise", [None], "RuntimeError: the simulator broke"),
    ],
)
def test_a_failed_run_does_not_end_the_others(tmp_path, old, fault, failed, message):
    study = toy_study(tmp_path, ("runs = 3", "runs = 1"), (old, f"{old}, fault = '{fault}'"))
    results = run_study(study, tmp_path / "out", workers=1)
    assert [failure.method for failure in results.failures] == failed
    assert {failure.message for failure in results.failures} == {message}
    assert results.failures[0].details.read_text()
    assert (len(results.runs), results.missing) == (2, 2)


@pytest.mark.filterwarnings("ignore:settings or files have changed")
def test_a_function_is_a_problem_and_what_it_closes_over_is_a_setting(tmp_path):
    # Made outside the factory, as a script would: its constants must still follow the seed.
    pset = gp.PrimitiveSet("shared", 0)
    pset.addPrimitive(operator.add, 2)
    pset.addEphemeralConstant("shared_constant", partial(random.uniform, -1, 1))

    def scaled(scale):
        def make(goal):
            def distance(trees):
                return np.array([abs(gp.compile(tree, pset) - scale * goal) for tree in trees])

            return Problem(pset, lambda trees, _, n: np.tile(distance(trees), (n, 1)).T, distance)

        return make

    def run(scale):
        scenario = {"name": "one", "source": {"goal": 1}, "target": {"goal": 2}}
        study = Study(
            problem=scaled(scale), scenarios=[scenario], methods=["none"], runs=1, settings=SETTINGS
        )
        return run_counting(study, tmp_path)

    row = run(1)[0].runs.iloc[0]
    assert row.policy == str(dt.train(scaled(1)(2), seed=int(row.seed), **SETTINGS).best)
    assert run(1)[1] == {}
    assert run(2)[1] == {"Full runs": 1}


@pytest.mark.parametrize(
    ("name", "make", "source", "target"),
    [
        ("ucarp", ucarp.problem, {"instance": "town"}, {"instance": "town", "demand_sd": 0.4}),
        (
            "binpacking",
            binpacking.problem,
            {"distribution": "ubp:20,5,10", "items": 50},
            {"distribution": "ubp:30,4,20", "items": 50},
        ),
    ],
)
def test_the_built_in_problems_plug_in(tmp_path, name, make, source, target):
    # Training here first leaves the compiled code on disk for the worker.
    alone = dt.train(make(**target), seed=run_seed(0, 0, stream=0), **SETTINGS)
    scenario = {"name": "one", "source": source, "target": target}
    study = Study(
        problem=name, scenarios=[scenario], methods=["none", "ppt"], runs=1, settings=SETTINGS
    )
    runs = run_study(study, tmp_path, workers=1).runs
    assert list(runs.method) == ["none", "ppt"]
    assert runs.final_test[0] == pytest.approx(alone.test_cost, rel=1e-12)


@pytest.mark.filterwarnings("ignore:Ephemeral", "error::deap_transfer.TransferWarning")
def test_constants_follow_the_seed_whatever_draws_them(tmp_path):
    own = random.Random()
    draws = {
        "global_numpy": partial(np.random.uniform, -1, 1),
        "generator": partial(np.random.default_rng().uniform, -1, 1),
        "closure": lambda: own.random(),
    }
    pset = gp.PrimitiveSet("drawn", 0)
    pset.addPrimitive(operator.add, 2)
    for name, draw in draws.items():
        pset.addEphemeralConstant(name, draw)

    def make():
        return Problem.from_evaluator(pset, value := partial(gp.compile, pset=pset), test=value)

    scenarios = [{"name": "one", "source": {}, "target": {}}]
    study = partial(Study, problem=make, scenarios=scenarios, methods=["none"], settings=SETTINGS)
    run_counting(study(runs=1), tmp_path)
    for draw in draws.values():
        draw()
    results, done = run_counting(study(runs=2), tmp_path)
    assert done == {"Full runs": 1}
    with seeded_run(seed := run_seed(0, 1, 0), pset):
        alone = dt.train(make(), seed=seed, **SETTINGS)
    assert results.runs.policy[1] == str(alone.best)
    # Generation 0 has constants of every kind, so its mean depends on each.
    first = alone.archive.generations[0]
    assert {symbol.name for record in first for symbol in record.tree} == {"add", *draws}
    assert results.runs.first_mean[1] == alone.logbook[0]["mean"]


def test_a_problem_may_import_from_folders_without_an_init_file(tmp_path):
    study = toy_study(tmp_path, ("toy.py:make", "own.py:make"), ("runs = 3", "runs = 1"))
    (tmp_path / "lib" / "inner").mkdir(parents=True)
    (tmp_path / "toy.py").rename(tmp_path / "lib" / "inner" / "toy.py")
    (tmp_path / "lib" / "relay.py").write_text("from .inner.toy import make")
    (tmp_path / "numpy").mkdir()  # a folder of data that has the name of a package
    (tmp_path / "own.py").write_text(
        "import numpy.random\nfrom lib import relay\nmake = relay.make"
    )
    assert run_counting(study, tmp_path / "out")[0].missing == 0


def test_a_second_command_on_a_folder_is_refused_and_changes_nothing(folder, tmp_path):
    before = (folder / "study.json").read_text()
    with locked(folder), pytest.raises(InputError, match="another command is working"):
        run_counting(toy_study(tmp_path, ("samples = 3", "samples = 2")), folder)
    assert (folder / "study.json").read_text() == before


def test_too_few_runs_are_announced_before_the_first_one(tmp_path):
    def stop(progress):
        raise KeyboardInterrupt

    message = "no win is possible .* 2 comparisons: that takes 7 runs, not 3"
    with pytest.warns(TransferWarning, match=message), pytest.raises(KeyboardInterrupt):
        run_study(toy_study(tmp_path), tmp_path / "out", workers=1, on_progress=stop)


def test_a_folder_with_other_things_in_it_is_refused(tmp_path):
    with pytest.raises(InputError, match="not empty and holds no study"):
        run_study(toy_study(tmp_path), tmp_path)


def test_a_method_with_a_budget_is_retrain(tmp_path):
    methods = "{ method = 'retrain', budget = 600 }, { method = 'none', budget = 500 }"
    study = toy_study(tmp_path, ('"none", "ppt"', methods), ("runs = 3", "runs = 1"))
    runs = run_study(study, tmp_path / "out", workers=1).runs.set_index(["scenario", "method"])
    assert 500 < runs.loc[("down", "retrain"), "evaluations"] <= 600
    alone = dt.retrain(toy.make(slope=1), budget=500, seed=run_seed(0, 0, 0))
    assert runs.loc[("down", "none"), "policy"] == str(alone.best)
