"""The README and the docs: their code runs, and their links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from deap_transfer.study import Results, views

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def code_of(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def run_as_a_user(code, folder, monkeypatch):
    monkeypatch.delenv("DEAP_TRANSFER_DATA", raising=False)
    (folder / "page.py").write_text(code, "utf-8")
    done = subprocess.run([sys.executable, "page.py"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", list(filter(code_of, PAGES[1:])), ids=lambda page: page.name)
def test_the_code_of_a_page_runs(page, tmp_path, monkeypatch):
    run_as_a_user("\n".join(code_of(page)), tmp_path, monkeypatch)


def test_the_readmes_code_runs_after_an_ordinary_deap_set_up(tmp_path, monkeypatch):
    set_up = code_of(ROOT / "docs/transfer.md")[0]
    run_as_a_user("\n".join([set_up, *code_of(PAGES[0])]), tmp_path, monkeypatch)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_files_that_a_page_names_exist(page):
    package = ROOT / "deap_transfer"
    for name in re.findall(r"[` ]((?:\w+/)+\w+\.(?:py|toml|ipynb))\b", page.read_text("utf-8")):
        assert (ROOT / name).exists() or any(package.rglob(name)), name


def test_the_papers_page_gives_what_the_stored_runs_do():
    results = Results.load(ROOT / "studies/paper-part.json.gz")
    page = (ROOT / "docs/paper.md").read_text("utf-8")
    assert (len(results.runs), results.missing) == (3000, 0)
    for measure in ("first_test", "first_best", "first_mean"):
        *groups, whole, _ = views.wins(results, measure, "PPT").rows
        for row in groups:
            assert " | ".join(entry.text for entry in row) in page
        assert " | ".join(map(str, whole[1:])) in page
    for _, _, *costs in views.means(results, "final_test").rows:
        assert " | ".join(map(str, costs)) in page
    similar = results.effort.groupby("method", sort=False)["similar_from"].mean()
    assert " | ".join(f"{1 - generation / 50:.1%}" for generation in similar) in page
    _, *savings, _ = zip(*views.effort_saved(results).rows, strict=True)
    assert all(" | ".join(map(str, column)) in page for column in savings)
