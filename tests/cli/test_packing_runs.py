import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import deap_transfer as dt
from deap_transfer import binpacking as bp
from deap_transfer.binpacking.storage import policy_of
from deap_transfer.search.streams import Stream, sample_stream
from tests.cli.running import run

QUICK = ("--population", 20, "--samples", 2, "--json")
SAMPLE = Path(__file__).parent / "samples/packing-run-v1"


@pytest.fixture
def parcels():
    sizes = np.random.default_rng(0).integers(20, 70, 60)
    Path("parcels.csv").write_text("size\n" + "\n".join(map(str, sizes)))
    return sizes


def test_a_run_resumes_without_its_input(parcels):
    train = ("binpack", "train", "parcels.csv", "--capacity", 100, "--items", 30, *QUICK)
    whole = run(*train, "--generations", 4, "--threads", 2).json
    run(*train, "--generations", 2, "--out", "run", "--threads", 1)
    Path("parcels.csv").unlink()
    resumed = run("binpack", "train", "--resume", "run", "--generations", 4, "--json").json
    assert (resumed["best"], resumed["tests"]) == (whole["expression"], whole["tests"])
    assert Path("run/policy.json").read_text() == Path(whole["folder"], "policy.json").read_text()


def test_retraining_is_the_librarys_and_shows_the_old_policy():
    train = ("binpack", "train", "ubp:20,5,10", "--items", 50, "--generations", 2, *QUICK)
    old = run(*train, "--out", "old").json
    retrain = (
        "binpack",
        "retrain",
        "ubp:30,4,25",
        "--from",
        "old",
        "--no-library",
        "--budget",
        600,
    )
    new = run(*retrain, "--json").json
    problem = bp.problem("ubp:30,4,25", items=50)
    expected = dt.retrain(problem, dt.Archive.load("old/archive.json.gz"), budget=600)
    assert (new["best"], new["test_cost"]) == (str(expected.best), expected.test_cost)
    assert new["old_policy_test_cost"] == problem.test_costs([old["best"]])[0]
    assert new["seconds"] > 0
    assert "Old policy, unchanged" in run(*retrain, "--resume").out
    assert run("binpack", "compare", "ubp:30,4,25", "--items", 9, "-p", new["folder"]).code == 0


def test_the_height_is_6_from_scratch_and_otherwise_follows_the_source():
    train = ("binpack", "train", "ubp:20,5,10", "--items", 20, "--generations", 1, *QUICK)
    run(*train, "--out", "scratch")
    assert json.loads(Path("scratch/settings.json").read_text())["max_height"] == 6
    tall = "add(LEFT, " * 9 + "TO_COME" + ")" * 9
    Path("tall.txt").write_text(tall)
    run(*train, "--from", "tall.txt", "--method-option", "budget=0", "--out", "seeded")
    assert tall in map(str, dt.Archive.load("seeded/archive.json.gz").generations[0])


def test_python_takes_a_file_and_its_capacity_as_the_command_does(parcels):
    sizes = ("--capacity", 100, "--items", 30, "--generations", 2, *QUICK)
    printed = run("binpack", "train", "parcels.csv", *sizes).json
    result = bp.train(
        "parcels.csv", capacity=100, items=30, generations=2, population=20, samples=2
    )
    assert (printed["best"], printed["test_cost"]) == (str(result.best), result.test_cost)


def test_a_file_is_judged_on_its_own_length(parcels):
    train = ("binpack", "train", "parcels.csv", "--capacity", 100, "--generations", 1, *QUICK)
    [test] = run(*train).json["tests"]
    rng, sizes = sample_stream(Stream.TEST), bp.Empirical(parcels, 100)
    packings = [bp.pack(sizes.sample(60, rng), 100, bp.BestFit()) for _ in range(100)]
    assert test["best_fit_fullness"] == pytest.approx(np.mean([p.fullness for p in packings]))
    assert "the file's length: 60 items" in run(*train[:-1], "--overwrite").out
    run("binpack", "retrain", "parcels.csv", "--capacity", 100, "--budget", 500, "--out", "new")
    assert json.loads(Path("new/settings.json").read_text())["items"] == 60


def test_a_packing_folder_of_version_1_is_still_read():
    stored = json.loads(shutil.copytree(SAMPLE, Path("run")).joinpath("result.json").read_text())
    Path("run/result.json").unlink()
    resumed = run("binpack", "train", "--resume", "run", "--json").json
    assert (resumed["best"], resumed["test_cost"]) == (stored["best"], stored["test_cost"])


def test_a_folder_of_an_older_release_reads_its_items_as_that_did():
    stored = json.loads(shutil.copytree(SAMPLE, Path("run")).joinpath("result.json").read_text())
    Path("run/result.json").unlink()
    items, settings = Path("run/saved-inputs/items.csv"), Path("run/settings.json")
    sizes = items.read_text().split()[1:]
    items.write_text("mass,size,pieces\n" + "".join(f"{size},1,{size}\n" for size in sizes))
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"column": "mass"}))
    resumed = run("binpack", "train", "--resume", "run", "--json").json
    assert resumed["test_cost"] == stored["test_cost"]
    assert run("binpack", "train", "--from", "run", "--generations", 1, *QUICK).code == 0


def test_a_path_means_the_run_even_if_a_rule_has_its_name():
    train = ("binpack", "train", "ubp:20,5,10", "--items", 20, "--generations", 1, *QUICK)
    expression = run(*train, "--out", "pretrained").json["expression"]
    assert policy_of("./pretrained/").expression == expression
    assert policy_of("Pre-trained").expression == policy_of("pretrained").expression != expression
