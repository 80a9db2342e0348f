"""Running tasks on this machine or on a Dask cluster.

Either way a task runs in a process of its own, one of joblib's. DEAP draws from the global
`random`, so no other thread may share that process, not even Dask's; and a run that crashes it
takes no other run along.
"""

from __future__ import annotations

import io
import multiprocessing
import os
import pickle
import random
import signal
import threading
import time
import traceback
import uuid
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from importlib.metadata import version
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import cloudpickle
import joblib
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from deap_transfer.errors import InputError

# A process may be killed from outside, through no fault of its task.
ATTEMPTS = 2
IDLE_SECONDS = 60
CONNECT_SECONDS = 10
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

Label = TypeVar("Label")
Task = Callable[[], Any]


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

    def run(self, tasks: Iterable[tuple[Label, Task]]) -> Iterator[tuple[Label, Outcome]]:
        """Yield the outcomes as they come. Tasks are taken only as workers become free."""

        def labelled(label: Label, task: Task) -> tuple[Label, Outcome]:
            return label, self.call(_pickled(task))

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

    def _free_executor(self) -> ProcessPoolExecutor:
        with self._lock:
            if self._closed:
                raise RuntimeError("the study has ended")
            if self._idle:
                return self._idle.pop()
            executor = ProcessPoolExecutor(
                1, timeout=IDLE_SECONDS, initializer=_serve, initargs=(os.getpid(),), env=ONE_THREAD
            )
            self._started.append(executor)
            return executor


class Cluster:
    """The workers of a Dask scheduler."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._token, self._version = uuid.uuid4().hex, version("deap_transfer")

    def run(self, tasks: Iterable[tuple[Label, Task]]) -> Iterator[tuple[Label, Outcome]]:
        from distributed import KilledWorker, as_completed

        waiting, finished = iter(tasks), as_completed(loop=self._client.loop)
        labels: dict[Any, Label] = {}

        def top_up() -> None:
            # Tasks carry archives, so only a few wait at the scheduler.
            room = 2 * max(1, sum(self._client.nthreads().values())) - len(labels)
            for label, task in islice(waiting, max(0, room)):
                future = self._client.submit(
                    _on_cluster, self._token, self._version, _pickled(task), pure=False
                )
                labels[future] = label
                finished.add(future)

        top_up()
        for future in finished:
            try:
                outcome = future.result()
            except KilledWorker:
                outcome = Outcome(error="every Dask worker that tried it died")
            except Exception as error:
                raise InputError(
                    f"the Dask cluster failed ({error!r:.200}); finished runs are stored"
                ) from error
            yield labels.pop(future), outcome
            top_up()

    def close(self) -> None:
        # If the cluster has gone, so have its processes.
        with suppress(Exception):
            self._client.run(
                _release, self._token, on_error="ignore", callback_timeout=CONNECT_SECONDS
            )


@contextmanager
def cluster(address: str) -> Iterator[Cluster]:
    """Connect to a Dask scheduler."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("a scheduler needs Dask: pip install 'dask[distributed]'") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client, closing(Cluster(client)) as workers:
        if not client.nthreads():
            warnings.warn(
                f"waiting for a worker: start one with dask worker {address}", stacklevel=2
            )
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


def _serve(parent: int) -> None:
    """Leave Ctrl-C and stdout to the parent, and end when it has gone, even if it was killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _attempt(task: bytes) -> Outcome:
    with warnings.catch_warnings(record=True) as caught:
        try:
            value = pickle.loads(task)()
        except (Exception, SystemExit) as error:
            kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
            return Outcome(error=f"{kind}{error}", traceback=traceback.format_exc())
    return Outcome(value, warnings=tuple({str(warning.message): None for warning in caught}))


def _global_generator() -> random.Random:
    return random.random.__self__  # type: ignore[attr-defined]


class _Pickler(cloudpickle.Pickler):
    """Keeps ``partial(random.uniform, ...)`` in a script's primitive set tied to `random.seed`."""

    def reducer_override(self, value: object) -> Any:
        if value is _global_generator():
            return _global_generator, ()
        return super().reducer_override(value)


def _pickled(task: Task) -> bytes:
    buffer = io.BytesIO()
    _Pickler(buffer).dump(task)
    return buffer.getvalue()
