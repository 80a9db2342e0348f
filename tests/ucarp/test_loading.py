import hashlib
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path, PurePosixPath

import networkx as nx
import numpy as np
import pytest

from deap_transfer import ucarp
from deap_transfer.errors import InputError
from deap_transfer.ucarp.formats import benchmarks

VILLAGE = Path(__file__).parent / "samples" / "village.dat"


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A loopback server that publishes the village as the only benchmark, demo1."""
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            requests.append(self.path)
            super().do_GET()

    (tmp_path / "site/set").mkdir(parents=True)
    shutil.copy(VILLAGE, tmp_path / "site/set/Demo1.dat")
    checksum = hashlib.sha256(VILLAGE.read_bytes()).hexdigest()
    listed = {"demo1": benchmarks.Benchmark(PurePosixPath("set/Demo1.dat"), checksum)}
    monkeypatch.setattr(benchmarks, "registry", lambda: listed)
    monkeypatch.setattr(benchmarks, "user_cache_path", lambda _: tmp_path / "cache")
    monkeypatch.delenv("DEAP_TRANSFER_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "site")) as server:
        monkeypatch.setenv("DEAP_TRANSFER_MIRROR", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        server.requests = requests
        yield server
        server.shutdown()


def test_a_benchmark_is_downloaded_once_and_silently(mirror, capfd):
    assert ucarp.load_instance("demo1").n_tasks == ucarp.load_instance("DEMO1").n_tasks == 4
    assert mirror.requests == ["/set/Demo1.dat"]
    assert capfd.readouterr() == ("", "")


def test_a_download_with_the_wrong_checksum_is_not_kept(mirror, tmp_path):
    (tmp_path / "site/set/Demo1.dat").write_text(VILLAGE.read_text().replace("coste 4", "coste 5"))
    with pytest.raises(InputError, match="wrong checksum"):
        ucarp.load_instance("demo1")
    assert not list((tmp_path / "cache").iterdir())


def test_a_damaged_cached_file_is_fetched_again(mirror, tmp_path):
    ucarp.load_instance("demo1")
    (tmp_path / "cache/Demo1.dat").write_text("half a file")
    assert ucarp.load_instance("demo1").n_tasks == 4


def test_offline_the_error_says_which_file_to_put_where(mirror, tmp_path):
    mirror.shutdown()
    mirror.server_close()
    with pytest.raises(InputError, match="DEAP_TRANSFER_DATA") as error:
        ucarp.load_instance("demo1")
    assert f"/set/Demo1.dat and put it in {tmp_path / 'cache'}" in str(error.value)
    shutil.copy(VILLAGE, tmp_path / "cache/Demo1.dat")
    assert ucarp.load_instance("demo1").n_tasks == 4


def test_the_data_folder_goes_first_and_prefers_the_published_file(mirror, tmp_path, monkeypatch):
    (tmp_path / "data/deep/down").mkdir(parents=True)
    altered = VILLAGE.read_text().replace("CAPACIDAD : 10", "CAPACIDAD : 11")
    (tmp_path / "data/demo1.dat").write_text(altered)
    (tmp_path / "data/deep/Own-1.txt").write_text(altered)
    monkeypatch.setenv("DEAP_TRANSFER_DATA", str(tmp_path / "data"))
    assert ucarp.load_instance("demo1").capacity == ucarp.load_instance("own-1").capacity == 11
    shutil.copy(VILLAGE, tmp_path / "data/deep/down/Demo1.dat")
    assert ucarp.load_instance("demo1").capacity == 10
    assert not mirror.requests


def test_the_registry_matches_the_public_files(data_dir):
    listed = benchmarks.registry().values()
    assert len(listed) == 23 + 34 + 24
    assert all(one.matches(data_dir / "carp" / one.place.name) for one in listed)


@pytest.mark.parametrize(
    ("source", "message"),
    [("gbd1", "did you mean gdb1"), ("lost/a.dat", "no such file"), (".", "is a folder")],
)
def test_an_unknown_source(source, message):
    with pytest.raises(InputError, match=message):
        ucarp.load_instance(source)


def test_a_folder_does_not_hide_a_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "town").mkdir()
    assert ucarp.load_instance("town").name == "town"


def test_depot_capacity_and_fleet_can_be_replaced():
    village = ucarp.load_instance(VILLAGE, depot="3", capacity=7, vehicles=5)
    assert (village.nodes[village.depot], village.capacity, village.vehicles) == (3, 7, 5)
    for wrong in ({"depot": 9}, {"capacity": 0}, {"vehicles": 0}):
        with pytest.raises(InputError, match=next(iter(wrong))):
            ucarp.load_instance(VILLAGE, **wrong)


@pytest.mark.parametrize("junctions", [4, 5, 7, 24, 61, 300])
def test_generated_towns_are_connected_plane_and_fill_the_fleet(junctions):
    town = ucarp.generate_town(junctions, 3, seed=junctions)
    graph = ucarp.to_networkx(town)
    assert town.n_nodes == junctions
    assert nx.is_connected(graph)
    assert nx.is_planar(graph)
    assert town.demand.max() <= town.capacity
    assert town.demand.sum() <= 3 * town.capacity
    lengths = np.linalg.norm(np.diff(town.coordinates[town.ends], axis=1), axis=2).ravel()
    np.testing.assert_allclose(town.cost, lengths, atol=0.5)


def test_a_town_depends_on_its_seed_alone():
    first, again, other = (ucarp.generate_town(seed=seed) for seed in (1, 1, 2))
    assert first.demand.tolist() == again.demand.tolist() != other.demand.tolist()
