"""The kernel's table of functions, and its cache on disk."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from deap import gp

import deap_transfer
from deap_transfer.kernel import FUNCTIONS, Language, Varies
from deap_transfer.kernel.choices import CANDIDATES, choices
from deap_transfer.trees.randomness import seeded

CHOOSE = """
import numpy as np
from deap_transfer.kernel import Language, Varies, choices
forest, _ = Language({"x": Varies.BY_CANDIDATE}).encode(["add(0.0, x)"])
chosen = choices.choices(forest, np.arange(8.0).reshape(1, 1, 8))
print(chosen.item(), "cached" if choices._choose.stats.cache_hits else "compiled")
"""


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_function_is_compiled_as_it_is_written(name):
    a, b = situations = np.random.default_rng(0).integers(-4, 5, (2, 50, CANDIDATES)) / 2
    language = Language(dict.fromkeys("ab", Varies.BY_CANDIDATE))
    expected = np.vectorize(FUNCTIONS[name])(a, b).argmin(axis=1)
    assert choices(language.encode([f"{name}(a, b)"])[0], situations)[0].tolist() == list(expected)


def test_many_trees_that_share_subtrees_each_choose_as_they_would_alone():
    language = Language(dict.fromkeys("abc", Varies.BY_CANDIDATE))
    situations = np.random.default_rng(0).integers(-4, 5, (3, 11, CANDIDATES)) / 2
    with seeded(0):
        trees = [gp.PrimitiveTree(gp.genHalfAndHalf(language.pset, 0, 5)) for _ in range(300)]
    forest, positions = language.encode(trees)
    for tree, chosen in zip(trees, choices(forest, situations)[positions], strict=True):
        scores = np.vectorize(gp.compile(tree, language.pset))(*situations)
        assert chosen.tolist() == scores.argmin(axis=1).tolist()


def test_an_upgrade_that_changes_only_an_inlined_function_runs_the_new_code(tmp_path):
    package = tmp_path / "deap_transfer"
    source = Path(deap_transfer.__file__).parent
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))

    def choose():
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        command = [sys.executable, "-c", CHOOSE]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).strip()

    assert [choose(), choose()] == ["0 compiled", "0 cached"]
    program = package / "kernel/program.py"
    program.write_text(program.read_text().replace("return a + b", "return a - b  # upgraded"))
    assert choose() == "7 compiled"
