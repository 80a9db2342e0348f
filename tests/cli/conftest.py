import pytest


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    """Commands write below the current folder by default."""
    monkeypatch.chdir(tmp_path)
