"""What release c5af28f stored opens whole, and its seeded commands give what they gave."""

import json
import pickle
import random
import shutil
from pathlib import Path

import pytest
from deap import gp

import deap_transfer as dt
from deap_transfer import binpacking as bp
from deap_transfer import ucarp
from deap_transfer.study import Results
from tests.cli.running import run

SAMPLES = Path(__file__).parent / "samples/c5af28f"
OUTPUTS = json.loads((SAMPLES / "outputs.json").read_text("utf-8"))
# The release claimed savings of up to 100% from two runs, which can show none.
for effort in OUTPUTS["study run study.toml --workers 1 --out study"]["effort"]:
    effort.update(similar_from=None, generations_saved=None, simulations_saved=None)


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """Work in a copy of the samples."""
    monkeypatch.chdir(shutil.copytree(SAMPLES, tmp_path / "samples"))


def assert_holds(today, released, where=""):
    """Today's output may say more than the release's, but nothing else."""
    if isinstance(released, dict):
        for key in released.keys() - {"seconds"}:
            assert_holds(today[key], released[key], f"{where} {key}")
    elif isinstance(released, list):
        assert len(today) == len(released), where
        for pair in zip(today, released, strict=True):
            assert_holds(*pair, where)
    elif isinstance(released, float):
        assert today == pytest.approx(released, rel=1e-9), where
    else:
        assert today == released, where


def output_of(start):
    return next(output for line, output in OUTPUTS.items() if line.startswith(start))


def unpickled(name):
    return pickle.loads((SAMPLES / f"pickles/{name}.pickle").read_bytes())


def seeded_by(method):
    random.seed(1)
    population = dt.init_population(gp.PrimitiveTree, method, ucarp.primitive_set(), 20)
    return [str(tree) for tree in population]


def test_seeded_commands_give_what_they_gave(tmp_path, monkeypatch):
    for name in ("village.csv", "village-days.csv", "study.toml"):
        shutil.copy(SAMPLES / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    for line, released in OUTPUTS.items():
        assert_holds(run(*line.split(), "--json").json, released, line)


@pytest.mark.parametrize(
    "start",
    ["ucarp evaluate", "ucarp export", "show", "binpack compare", "ucarp train --from routing"],
)
def test_commands_read_what_the_release_stored(stored, start):
    Path("routes.json").unlink()
    line = next(line for line in OUTPUTS if line.startswith(start))
    assert_holds(run(*line.split(), "--json").json, OUTPUTS[line])


@pytest.mark.parametrize("command", ["train", "retrain"])
def test_a_killed_run_ends_as_an_unbroken_one(stored, command):
    unbroken = json.loads(Path(f"killed-{command}.json").read_text("utf-8"))
    resumed = run("ucarp", command, "--resume", "--out", f"killed-{command}", "--json").json
    assert_holds(resumed, unbroken | {"folder": f"killed-{command}"})


@pytest.mark.parametrize(
    ("folder", "start"),
    [
        ("routing", "ucarp train town"),
        ("recorded", "ucarp train village"),
        ("routing-retrained", "ucarp retrain"),
    ],
)
def test_a_finished_run_gives_its_result_again(stored, folder, start):
    again = run(*start.split()[:2], "--resume", "--out", folder, "--json").json
    assert_holds(again, output_of(start))


def test_a_study_folder_goes_on_with_no_run_done_again(stored):
    records = {path: path.read_bytes() for path in Path("study/runs").rglob("*.json")}
    assert len(Results.load("study/results.json.gz").runs) == len(records) == 4
    again = run("study", "run", "study.toml", "--workers", 1, "--out", "study", "--json").json
    assert_holds(again, output_of("study run"))
    assert records == {path: path.read_bytes() for path in Path("study/runs").rglob("*.json")}


def test_a_pickled_archive_is_the_saved_one():
    archive, saved = unpickled("archive"), dt.Archive.load(SAMPLES / "routing/archive.json.gz")
    assert archive.to_data() == saved.to_data()
    assert seeded_by(dt.FullTree(archive)) == seeded_by(dt.FullTree(saved))
    assert seeded_by(unpickled("fulltree")) == seeded_by(dt.FullTree(saved))


def test_a_pickled_ppt_is_the_saved_one():
    ppt, saved = unpickled("ppt"), dt.PPT.load(SAMPLES / "ppt.json")
    assert ppt.probabilities(()) == saved.probabilities(()) != {}
    assert seeded_by(ppt) == seeded_by(saved)


def test_a_pickled_mutation_draws_the_one_tree_that_it_learned():
    [mutant] = unpickled("mutation")(gp.PrimitiveTree([gp.Terminal("ARG0", True, object)]))
    assert str(mutant) == "add(ARG0, add(ARG0, ARG0))"


def test_pickled_results_and_settings_open():
    result = unpickled("result")
    assert (len(result.logbook), len(result.best)) == (2, result.logbook[-1]["best"])
    assert str(result).startswith("2 generation(s), 16 evaluations")
    assert "Result" in repr(result)
    assert unpickled("settings") == dt.Settings(population=20)


def test_pickled_routing_inputs_cost_the_same():
    town = ucarp.load_instance("town")
    fresh = ucarp.evaluate(town, "CFH", town.sample(2, 0))
    assert ucarp.evaluate(unpickled("town"), "CFH", unpickled("days")).tolist() == fresh.tolist()


@pytest.mark.parametrize(("name", "file"), [("tree-policy", "tree"), ("matrix", "matrix")])
def test_pickled_packing_policies_pack_as_the_saved_ones(name, file):
    items = [5, 7, 9, 6, 10, 8, 5, 5, 6] * 5
    policies = unpickled(name), bp.load_policy(SAMPLES / f"{file}.json")
    first, second = (bp.pack(items, 15, policy, seed=0).assignment for policy in policies)
    assert first.tolist() == second.tolist()
