"""A program written against a release keeps working: its names, parameters, flags and docs."""

import json
from pathlib import Path

import pytest

from tests.release import surface
from tests.test_docs import PAGES, code_of, run_as_a_user

RELEASES = sorted((Path(__file__).parent / "samples").iterdir())
BY_POSITION = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")

every_release = pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)


def pinned(release, name):
    return json.loads((release / name).read_text("utf-8"))


def breaks(released, today):
    """Say how a call that suited the `released` parameters could fail with those of `today`."""
    old, new = ([text.split(" ", 2) for text in texts] for texts in (released, today))
    now = {name: (place, kind, default) for place, (name, kind, default) in enumerate(new)}
    for place, (name, kind, default) in enumerate(old):
        if kind.startswith("VAR_"):
            if all(other != kind for _, other, _ in new):
                yield f"*{name} is gone"
        elif name not in now:
            yield f"{name} is gone"
        elif kind in BY_POSITION and (now[name][0] != place or now[name][1] not in BY_POSITION):
            yield f"{name} has moved"
        elif default not in ("required", now[name][2]):
            yield f"{name} has another default"
    known = {name for name, _, _ in old}
    for name, kind, default in new:
        if default == "required" and name not in known and not kind.startswith("VAR_"):
            yield f"{name} is new and required"


@pytest.mark.parametrize(
    ("today", "fault"),
    [
        ([], "a is gone"),
        (["b POSITIONAL_OR_KEYWORD 0", "a POSITIONAL_OR_KEYWORD 1"], "a has moved"),
        (["a KEYWORD_ONLY 1"], "a has moved"),
        (["a POSITIONAL_OR_KEYWORD 2"], "a has another default"),
        (["a POSITIONAL_OR_KEYWORD 1", "b KEYWORD_ONLY required"], "b is new and required"),
    ],
)
def test_each_kind_of_break_is_noticed(today, fault):
    assert list(breaks(["a POSITIONAL_OR_KEYWORD 1"], today)) == [fault]


@every_release
def test_names_and_parameters_are_kept(release):
    released, today = pinned(release, "surface.json")["names"], surface.names()
    assert not released.keys() - today.keys()
    assert not [
        f"{name}: {fault}"
        for name, parameters in released.items()
        if parameters is not None
        for fault in breaks(parameters, today[name] or [])
    ]


@every_release
def test_commands_and_flags_are_kept(release):
    today = surface.commands()
    for command, flags in pinned(release, "surface.json")["commands"].items():
        assert not flags.keys() - today[command].keys(), command
        assert all(flags.get(flag) for flag, needed in today[command].items() if needed), command


def released_code():
    """Yield the code of each released page, unless today's docs hold and so run the same."""
    todays = [code_of(page) for page in PAGES]
    for release in RELEASES:
        pages = pinned(release, "docs.json")
        for name, blocks in pages.items():
            if blocks and blocks not in todays:
                set_up = pages["transfer.md"][:1] if name == "README.md" else []
                yield pytest.param("\n".join(set_up + blocks), id=f"{release.name}-{name}")


@pytest.mark.parametrize("code", list(released_code()))
def test_the_code_of_the_released_docs_runs(code, tmp_path, monkeypatch):
    run_as_a_user(code, tmp_path, monkeypatch)
