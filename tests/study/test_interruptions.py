"""Killed processes and real Dask clusters, all on loopback."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import pytest

from deap_transfer.errors import InputError
from deap_transfer.study import run_study, workers
from tests.study.making import tables, toy_study, wait_for

psutil = pytest.importorskip("psutil")
pytestmark = pytest.mark.filterwarnings("ignore:no win")


@pytest.fixture
def start(tmp_path):
    """Starts Python modules, each in an empty folder of its own, and ends them after the test."""
    started = []

    def start(*arguments):
        home = tmp_path / f"process{len(started)}"
        home.mkdir()
        with (home / "log").open("w") as log:
            command = [sys.executable, "-m", *map(str, arguments)]
            environment = os.environ | {"TMPDIR": str(home)}
            # A shell's background jobs ignore Ctrl-C, and their children inherit that.
            heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
            options = {"env": environment, "stdout": log, "stderr": log, "preexec_fn": heed}
            started.append(subprocess.Popen(command, cwd=home, **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def gated_study(tmp_path):
    """The toy study, with the runs on one target held up until the gate is removed."""
    gate = tmp_path / "gate"
    gate.mkdir()
    return toy_study(tmp_path / "study", ("slope = 1", f"slope = 1, gate = '{gate}'")), gate


def held(gate, count):
    """Wait for that many processes to be in the middle of a run, and return them."""
    wait_for(lambda: len(list(gate.iterdir())) >= count)
    return [psutil.Process(int(path.name)) for path in gate.iterdir()]


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT], ids=["killed", "interrupted"])
def test_a_stopped_study_goes_on_and_two_workers_equal_one(unbroken, tmp_path, start, ending):
    study, gate = gated_study(tmp_path)
    out = tmp_path / "out"
    command = start("deap_transfer", "study", "run", study, "--out", out, "--workers", 2)
    running = held(gate, 2)
    wait_for(lambda: len(list(out.glob("runs/*/*.json"))) == 2)
    command.send_signal(ending)
    assert command.wait(60) != 0
    wait_for(lambda: all(map(has_ended, running)))
    assert "Traceback" not in (tmp_path / "process0" / "log").read_text()
    assert not list((tmp_path / "process0").glob("deap-transfer-*"))

    gate.rename(tmp_path / "opened")
    steps = []
    results = run_study(study, out, workers=2, on_progress=steps.append)
    assert {(step.stage, step.total) for step in steps} == {("Full runs", 10)}
    assert tables(results) == tables(unbroken[1])


def test_a_dask_cluster_needs_no_shared_files_and_may_lose_a_worker(unbroken, tmp_path, start):
    pytest.importorskip("distributed")
    local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    card = tmp_path / "scheduler.json"
    start("dask", "scheduler", *local, "--port", 0, "--scheduler-file", card)
    address = json.loads(wait_for(lambda: card.exists() and card.read_text()))["address"]
    # One worker as a user would start it: under a nanny, with several threads.
    nanny = start("dask", "worker", address, *local, "--nthreads", 2)
    doomed = start("dask", "worker", address, *local, "--nthreads", 1, "--no-nanny")
    log = tmp_path / "process0" / "log"
    wait_for(lambda: log.read_text().count("Register worker") == 2)

    study, gate = gated_study(tmp_path)
    (study.parent / "offset.txt").write_text("0")
    study.write_text(study.read_text().replace("slope = 3", "slope = 3, data = 'offset.txt'"))

    def hide_files(_):
        shutil.rmtree(study.parent, ignore_errors=True)

    with ThreadPoolExecutor() as thread:
        running = thread.submit(
            run_study, study, tmp_path / "out", scheduler=address, on_progress=hide_files
        )
        try:
            wait_for(lambda: doomed.pid in [process.ppid() for process in held(gate, 1)])
            doomed.kill()
        finally:
            gate.rename(tmp_path / "opened")
        results = running.result(120)
    nanny.terminate()
    nanny.wait(60)
    assert not results.failures
    assert tables(results) == tables(unbroken[1])


def test_a_scheduler_that_dies_is_one_message(tmp_path, start):
    pytest.importorskip("distributed")
    local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    card = tmp_path / "scheduler.json"
    scheduler = start("dask", "scheduler", *local, "--port", 0, "--scheduler-file", card)
    address = json.loads(wait_for(lambda: card.exists() and card.read_text()))["address"]
    start("dask", "worker", address, *local, "--nthreads", 1, "--no-nanny")
    study, gate = gated_study(tmp_path)
    command = start("deap_transfer", "study", "run", study, "--scheduler", address)
    held(gate, 1)
    scheduler.kill()
    assert command.wait(120) == 1
    log = (tmp_path / "process2" / "log").read_text()
    assert log.splitlines()[-1].startswith("Error: the Dask cluster failed")
    assert "Traceback" not in log
    assert "distributed." not in log


def test_a_worker_ends_with_its_parent_even_if_the_parents_id_stays(tmp_path):
    # On Windows `os.getppid` does not change, so the watch may depend on the pipe alone.
    with closing(workers.Processes()) as processes:
        [(_, outcome)] = processes.run([("pid", os.getpid)])
        worker = psutil.Process(outcome.value)
        processes._held_end.close()
        wait_for(lambda: has_ended(worker), seconds=30)


def test_a_task_is_tried_again_if_its_process_is_killed_once(tmp_path):
    def task():
        if not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return 42

    with closing(workers.Processes()) as processes:
        assert list(processes.run([("one", task)])) == [("one", workers.Outcome(42))]


def test_a_dask_worker_of_another_version_does_no_run():
    assert "not 0.0.1" in workers._on_cluster("study", "0.0.1", b"").error


def test_a_scheduler_that_is_not_there_is_one_message(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(InputError, match="cannot reach a Dask"), workers.cluster(address):
            pass
