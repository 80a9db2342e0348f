"""Write the samples that pin a release. Samples are never rewritten.

Run it in an environment where that release is the installed deap_transfer:

    python tests/release/record.py CHECKOUT_OF_THE_RELEASE tests/release/samples/COMMIT
"""

import json
import operator
import os
import pickle
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import surface
from deap import gp

import deap_transfer as dt
from deap_transfer import binpacking as bp
from deap_transfer import ucarp

SMALL = "--population 24 --elites 2 --generations"
PACKING = "--items 100 --samples 2 --population 24 --generations 3"
VILLAGE = "village.csv --depot Depot --capacity 10 -v 2"
# In this order, in one folder. Each is run with --json.
COMMANDS = [
    f"ucarp train town {SMALL} 3 --seed 1 --out routing",
    f"ucarp train {VILLAGE} --days village-days.csv {SMALL} 2 --out recorded",
    f"ucarp train --from routing -v 3 {SMALL} 2 --seed 2 --out routing-ppt",
    f"ucarp train --from routing -v 3 --method subtree {SMALL} 2 --out routing-subtree",
    "ucarp retrain --from routing -v 3 --budget 600 --seed 3 --out routing-retrained",
    "ucarp evaluate routing nearest --samples 3 --routes routes.json",
    "ucarp export routing",
    "show routing --levels 1",
    f"binpack train ubp:20,5,10 {PACKING} --seed 1 --out tree.json --archive packing.json.gz",
    f"binpack train ubp:30,4,20 {PACKING} --seed 2 --from packing.json.gz --out tree-ppt.json",
    "binpack evolve ubp:15,5,10 --generations 2 --population 8 --items 200 --out matrix.json",
    "binpack learn matrix.json --out apprentice.json",
    "binpack compare ubp:15,5,10 -p tree.json -p matrix.json -p apprentice.json --streams 1"
    " --items 500",
    "demo --runs 1 --generations 2 --population 20 --out demo",
    "study run study.toml --workers 1 --out study",
]
# Killed after its first checkpoint, and also run to the end.
KILLED = {
    "killed-train": f"ucarp train town -v 3 --from routing {SMALL} 12 --keep 2",
    "killed-retrain": "ucarp retrain town -v 3 --from routing --budget 3000 --keep 2",
}
STUDY = """\
problem = "ucarp"
runs = 2
methods = ["none", "ppt"]

[settings]
population = 12
generations = 2
elites = 1

[[scenarios]]
name = "A vehicle breaks down"
source = { instance = "town", vehicles = 5 }
target = { instance = "town", vehicles = 4 }
"""


def command(line):
    return [sys.executable, "-m", "deap_transfer", *line.split(), "--json"]


def output_of(line):
    return json.loads(subprocess.run(command(line), check=True, stdout=subprocess.PIPE).stdout)


def kill_halfway(line, folder):
    with subprocess.Popen(command(f"{line} --out {folder}")) as process:
        while not Path(folder, "checkpoint.json").exists():
            time.sleep(0.001)
        process.kill()
    assert not Path(folder, "result.json").exists()


def used_mutation(pset):
    """A toolbox is often pickled with its run, and then holds this operator."""
    trees = [dt.parse("add(ARG0, add(ARG0, ARG0))", pset)]
    mutate = dt.PPT(dt.Archive.from_population(trees, pset)).mutation(pset)
    mutate(dt.parse("ARG0", pset))
    return mutate


def write_pickles():
    archive, town = dt.Archive.load("routing/archive.json.gz"), ucarp.load_instance("town")
    ppt = dt.PPT(archive, seed=1)
    ppt.save("ppt.json")
    ppt.probabilities(())  # so that the pickle holds what a PPT works out on first use
    pset = gp.PrimitiveSet("MAIN", 1)
    pset.addPrimitive(operator.add, 2)
    size = dt.Problem.from_evaluator(pset, lambda tree: (len(tree),))
    things = {
        "archive": archive,
        "ppt": ppt,
        "mutation": used_mutation(pset),
        "fulltree": dt.FullTree(archive),
        "result": dt.train(size, population=8, elites=1, generations=2),
        "settings": dt.Settings(population=20),
        "town": town,
        "days": town.sample(2, 0),
        "tree-policy": bp.load_policy("tree.json"),
        "matrix": bp.load_policy("matrix.json"),
    }
    Path("pickles").mkdir()
    for name, thing in things.items():
        Path("pickles", f"{name}.pickle").write_bytes(pickle.dumps(thing))


def write_json(name, data):
    Path(name).write_text(json.dumps(data, indent=1) + "\n", "utf-8")


def main(checkout, folder):
    folder.mkdir(parents=True)
    os.chdir(folder)
    for name in ("village.csv", "village-days.csv"):
        shutil.copy(checkout / "tests/ucarp/samples" / name, name)
    Path("study.toml").write_text(STUDY, "utf-8")
    write_json("outputs.json", {line: output_of(line) for line in COMMANDS})
    for name, line in KILLED.items():
        kill_halfway(line, name)
        write_json(f"{name}.json", output_of(f"{line} --out unbroken"))
        shutil.rmtree("unbroken")
    write_pickles()
    write_json("surface.json", {"names": surface.names(), "commands": surface.commands()})
    fenced = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
    pages = [checkout / "README.md", *sorted(checkout.glob("docs/*.md"))]
    write_json("docs.json", {page.name: fenced.findall(page.read_text("utf-8")) for page in pages})
    for unused in ("demo", "routing-ppt", "routing-subtree"):
        shutil.rmtree(unused)
    for report in [*Path("study").glob("*.html"), *Path("study").glob("*.csv")]:
        report.unlink()


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
