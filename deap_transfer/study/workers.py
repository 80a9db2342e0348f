"""Running tasks on this machine or on a Dask cluster.

Either way a task runs in a process of its own, one of joblib's. DEAP draws from the global
`random`, so no other thread may share that process, not even Dask's; and a run that crashes it
takes no other run along.
"""

from __future__ import annotations

import logging
import multiprocessing
import os
import pickle
import shutil
import signal
import tempfile
import threading
import traceback
import uuid
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import version
from itertools import islice
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import cloudpickle
import joblib
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from deap_transfer.errors import InputError, warn

# A process may be killed from outside, through no fault of its task.
ATTEMPTS = 2
IDLE_SECONDS = 60
CONNECT_SECONDS = 10
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
ONE_ORDER_OF_SETS = {"PYTHONHASHSEED": "0"}  # or a result could depend on its worker

Label = TypeVar("Label")
Call = Callable[[], Any]


class Outcome(NamedTuple):
    """What a task returned or, in `error`, why it did not."""

    value: Any = None
    error: str | None = None
    traceback: str = ""
    warnings: tuple[str, ...] = ()


class Processes:
    """Worker processes on this machine, started as they are needed."""

    def __init__(self, count: int = 1) -> None:
        self._count, self._closed, self._lock = count, False, threading.Lock()
        self._idle: list[ProcessPoolExecutor] = []
        self._started: list[ProcessPoolExecutor] = []
        # Nothing is sent: the pipe closes when this process ends, on any system and in any way.
        self._lifeline, self._held_end = multiprocessing.Pipe(duplex=False)
        # A worker ends without running exit handlers, so its files are removed from here.
        self._scratch = tempfile.TemporaryDirectory(prefix="deap-transfer-")

    def run(self, tasks: Iterable[tuple[Label, Call]]) -> Iterator[tuple[Label, Outcome]]:
        """Yield the outcomes as they come. Tasks are taken only as workers become free."""

        def labelled(label: Label, task: Call) -> tuple[Label, Outcome]:
            return label, self.call(cloudpickle.dumps(task))

        parallel = joblib.Parallel(
            self._count, backend="threading", batch_size=1, return_as="generator_unordered"
        )
        return parallel(joblib.delayed(labelled)(*entry) for entry in tasks)

    def call(self, task: bytes) -> Outcome:
        """Run one pickled task. Several threads may call at once, and each gets a process."""
        for _ in range(ATTEMPTS):
            executor = self._free_executor()
            with suppress(BrokenProcessPool):
                outcome = executor.submit(_attempt, task).result()
                self._idle.append(executor)
                return outcome
        return Outcome(error="its process crashed or was killed")

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for executor in self._started:
            executor.shutdown(kill_workers=executor not in self._idle)
        self._scratch.cleanup()

    def _free_executor(self) -> ProcessPoolExecutor:
        with self._lock:
            if self._closed:
                raise RuntimeError("the study has ended")
            if self._idle:
                return self._idle.pop()
            executor = ProcessPoolExecutor(
                1,
                timeout=IDLE_SECONDS,
                initializer=_serve,
                initargs=(self._lifeline, self._scratch.name),
                env=ONE_THREAD | ONE_ORDER_OF_SETS,
            )
            self._started.append(executor)
            return executor


class Cluster:
    """The workers of a Dask scheduler."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._token, self._version = uuid.uuid4().hex, version("deap_transfer")

    def run(self, tasks: Iterable[tuple[Label, Call]]) -> Iterator[tuple[Label, Outcome]]:
        from distributed import KilledWorker, as_completed

        waiting, finished = iter(tasks), as_completed(loop=self._client.loop)
        labels: dict[Any, Label] = {}

        def top_up() -> None:
            # Tasks carry archives, so only a few wait at the scheduler.
            room = 2 * max(1, sum(self._client.nthreads().values())) - len(labels)
            for label, task in islice(waiting, max(0, room)):
                future = self._client.submit(
                    _on_cluster, self._token, self._version, cloudpickle.dumps(task), pure=False
                )
                labels[future] = label
                finished.add(future)

        try:
            top_up()
            for future in finished:
                try:
                    outcome = future.result()
                except KilledWorker:
                    outcome = Outcome(error="every Dask worker that tried it died")
                yield labels.pop(future), outcome
                top_up()
        except Exception as error:  # Which one depends on the call that meets the loss.
            raise InputError(
                f"the Dask cluster failed ({error!r:.200}); finished runs are stored"
            ) from error

    def close(self) -> None:
        # If the cluster has gone, so have its processes.
        with suppress(Exception):
            self._client.run(
                _release, self._token, on_error="ignore", callback_timeout=CONNECT_SECONDS
            )
        with suppress(Exception):
            self._client.close()


@contextmanager
def cluster(address: str) -> Iterator[Cluster]:
    """Connect to a Dask scheduler."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("a scheduler needs Dask: pip install 'dask[distributed]'") from None
    with ExitStack() as undo:
        # Dask logs a traceback for every call that fails, and the error that follows says enough.
        for logger in map(logging.getLogger, ("distributed", "distributed.client", "tornado")):
            undo.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL + 1)
        try:
            client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
            undo.callback((workers := Cluster(client)).close)
            if not client.nthreads():
                warn(f"waiting for a worker: start one with dask worker {address}")
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        yield workers


# On a Dask worker: each study's own processes, so that none meets another's modules.
_processes_by_study: defaultdict[str, Processes] = defaultdict(Processes)


def _on_cluster(study: str, wanted: str, task: bytes) -> Outcome:
    if (installed := version("deap_transfer")) != wanted:
        return Outcome(error=f"a Dask worker has deap_transfer {installed}, not {wanted}")
    # Dask marks its workers as daemons, which may start no process, lest it outlive them.
    # Ours end with their parent: see `_serve`.
    multiprocessing.current_process().daemon = False
    return _processes_by_study[study].call(task)


def _release(study: str) -> None:
    _processes_by_study.pop(study, Processes()).close()


_scratch: Path  # set in a worker, by `_serve`


def scratch() -> Path:
    """Return the folder for this worker's copies of files. It goes when the study ends."""
    return _scratch


def _serve(lifeline: Connection, folder: str) -> None:
    """Leave Ctrl-C and stdout to the parent, and end when it has gone, even if it was killed."""
    global _scratch
    _scratch = Path(tempfile.mkdtemp(dir=folder)).resolve()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _attempt(task: bytes) -> Outcome:
    with warnings.catch_warnings(record=True) as caught:
        # A worker builds many problems, and pickles none of their constants.
        warnings.filterwarnings("ignore", "A class named .* has already been created|Ephemeral .*")
        try:
            value = pickle.loads(task)()
        except (Exception, SystemExit) as error:
            kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
            return Outcome(error=f"{kind}{error}", traceback=traceback.format_exc())
    return Outcome(value, warnings=tuple({str(warning.message): None for warning in caught}))
