"""The function that makes a study's problem, in a form that can travel to a worker.

A built problem need not pickle. So a worker gets the function, its arguments and the files that
they name, and builds the problem itself, on a disk that may be its own.
"""

from __future__ import annotations

import importlib
import inspect
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import chdir, contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from importlib.machinery import PathFinder
from modulefinder import ModuleFinder
from pathlib import Path
from typing import Any, NamedTuple

from deap import base

from deap_transfer.errors import InputError
from deap_transfer.io.files import read_bytes
from deap_transfer.methods.sources import Source
from deap_transfer.search.detection import with_direction
from deap_transfer.search.problem import Problem
from deap_transfer.study.algorithm import Algorithm, AlgorithmSubject
from deap_transfer.study.seeding import seeded_run
from deap_transfer.study.spec import Study, Table
from deap_transfer.study.subjects import ProblemSubject, Subject, sets_restored
from deap_transfer.study.user_code import PickledFunction, digest, unpickle_function, user_modules
from deap_transfer.study.workers import scratch
from deap_transfer.trees.randomness import private_generators, seeded, states_restored

BUILT_IN = {
    "ucarp": "deap_transfer.ucarp:problem",
    "binpacking": "deap_transfer.binpacking:problem",
}
MAX_INPUT_BYTES = 2**28
DATA_VARIABLE = "DEAP_TRANSFER_DATA"


class InputFile(NamedTuple):
    """A file that an argument names. `path` is where the calling process has it."""

    name: str
    content: bytes
    path: str


@dataclass(frozen=True)
class Factory:
    """A problem's function, with the arguments and the files that it needs.

    Attributes
    ----------
    function
        ``"module:function"``, or the content of a `PickledFunction`.
    arguments
        Its keywords, with an `InputFile` wherever one named a file.
    files
        The function's own code and data, by path within the study's folder.
    key
        A digest of the above.
    source_weights
        The directions of the scenario's stored sources, for a problem that leaves its own unsaid.
    """

    function: str | bytes = field(compare=False)
    arguments: Mapping[str, Any] = field(compare=False)
    files: Mapping[str, bytes] = field(compare=False)
    key: str
    source_weights: frozenset[float] = frozenset()

    @property
    def is_built_in(self) -> bool:
        return self.function in BUILT_IN.values()

    @contextmanager
    def subject(self, seed: int = 0) -> Iterator[Subject]:
        """In a worker, build the subject for the run with this seed, and seed that run."""
        function, generators = self.load()
        with states_restored(generators):
            # A user's function may set a global, such as a toolbox, so it is called for each run.
            subject = _built_in(self) if self.is_built_in else self.call(function, seed)
            with seeded_run(seed, subject.pset, generators), sets_restored(subject.pset):
                yield subject

    def load(self) -> tuple[Callable[..., Any], list[Any]]:
        """In a worker, unpack the files. Return the function, and the user's random generators."""
        for name, content in self.files.items():
            _unpack(scratch() / name, content)
        if os.environ.get(DATA_VARIABLE):  # A relative path would break in another folder.
            os.environ[DATA_VARIABLE] = str(Path(os.environ[DATA_VARIABLE]).expanduser().resolve())
        if self.files or self.is_built_in:  # so that it runs here as it would on a cluster
            os.chdir(scratch())
        if isinstance(self.function, bytes):
            return unpickle_function(self.function)
        with seeded(0):  # Data that a module draws must be the same in every worker.
            function = _import(self.function)
        values = (value for module in user_modules() for value in vars(module).values())
        return function, private_generators(values)

    def call(
        self,
        function: Callable[..., Any],
        seed: int,
        path_of: Callable[[InputFile], str] | None = None,
    ) -> Subject:
        """Call the function. `path_of` says where a file is, if not among a worker's copies."""
        locate = path_of or _unpacked_input
        arguments = _map_values(
            lambda value: locate(value) if isinstance(value, InputFile) else value, self.arguments
        )
        signature = inspect.signature(function)
        # One thread, since the runs already keep every core busy.
        for name, value in {"threads": 1, "run_seed": seed}.items():
            if name in signature.parameters:
                arguments.setdefault(name, value)
        try:
            signature.bind(**arguments)
        except TypeError as error:
            raise InputError(f"{error}; the keys are {', '.join(signature.parameters)}") from None
        try:
            with seeded(0):
                return _as_subject(function(**arguments), Source(weights=self.source_weights))
        except InputError as error:
            # The user knows a file by its name, not by where this worker has put it.
            if path_of is None:
                copies = re.escape(str(scratch() / ".inputs")) + r"[\\/]\w+[\\/]"
                raise InputError(re.sub(copies, "", str(error))) from error
            raise


@lru_cache(maxsize=32)
def _built_in(factory: Factory) -> Subject:
    return factory.call(factory.load()[0], 0)


def _as_subject(returned: object, stored: Source) -> Subject:
    """A problem's direction is settled here, since every method and the test must share it."""
    match returned:
        case Algorithm():
            return AlgorithmSubject(returned)
        case Problem():
            return ProblemSubject(with_direction(returned, None, stored))
        case (Problem() as problem, base.Toolbox() as toolbox):
            return ProblemSubject(with_direction(problem, toolbox, stored), toolbox)
    raise InputError(
        "the factory must return a Problem, a Problem and a toolbox, or an Algorithm, "
        f"not {type(returned).__name__}"
    )


class FactoryReader:
    """Gathers the code and the files of a study's problems, reading each file once."""

    def __init__(self, study: Study) -> None:
        self._problem, self._folder = study.problem, study.folder.resolve()
        self._contents: dict[Path, bytes] = {}
        data = [path for pattern in study.files for path in self._matches(pattern)]
        paths = {path.relative_to(self._folder).as_posix(): path for path in data}
        self._function: str | bytes
        if callable(study.problem):
            self._pickled = PickledFunction(study.problem)
            self._function, self._key = self._pickled.content, self._pickled.key
        else:
            self._key, code = _locate_function(study.problem, self._folder)
            self._function, paths = self._key, paths | code
        self._files = {name: self._read(path) for name, path in paths.items()}

    def read(self, table: Table) -> Factory:
        """Return the factory of a scenario's source or target table."""
        if self._function == BUILT_IN["ucarp"] and "instance" in table:
            table = table | {"instance": _map_values(self._benchmark_file, table["instance"])}
        arguments = _map_values(self._packed, table)
        identity = [
            self._key,
            _map_values(lambda v: digest(v.content) if isinstance(v, InputFile) else v, arguments),
            {name: digest(content) for name, content in self._files.items()},
        ]
        return Factory(self._function, arguments, self._files, digest(identity))

    @contextmanager
    def subject_here(self, factory: Factory, seed: int = 0) -> Iterator[Subject]:
        """Do as `Factory.subject` does, but in this process and with the caller's own function."""
        assert callable(self._problem)
        with chdir(self._folder if self._files else "."), self._pickled.state_restored():
            subject = factory.call(self._problem, seed, lambda file: file.path)
            with seeded_run(seed, subject.pset, self._pickled.generators):
                yield subject

    @property
    def paths(self) -> list[Path]:
        """The files that have been read."""
        return list(self._contents)

    def _benchmark_file(self, name: object) -> object:
        """Find or download a benchmark here, since a worker may be able to do neither."""
        from deap_transfer.ucarp.formats import benchmarks
        from deap_transfer.ucarp.model import generator

        if not isinstance(name, str) or self._file(name) or name.lower() in generator.BUILT_IN:
            return name
        if path := benchmarks.find_benchmark(name):
            return str(path.resolve())
        if Path(name).suffix:
            raise InputError(f"there is no file {self._folder / name}")
        return name

    def _packed(self, value: object) -> object:
        path = self._file(value) if isinstance(value, str) else None
        return InputFile(path.name, self._read(path), str(path)) if path else value

    def _file(self, text: str) -> Path | None:
        path = self._folder / os.path.expanduser(text)  # noqa: PTH111 (leaves "~nobody" alone)
        return path if os.path.isfile(path) else None  # noqa: PTH113 (any text may be asked about)

    def _matches(self, pattern: str) -> list[Path]:
        if Path(pattern).is_absolute() or ".." in Path(pattern).parts or not Path(pattern).parts:
            raise InputError(f"files: {pattern!r} must lie within the study's folder")
        paths = sorted(path for path in self._folder.glob(pattern) if path.is_file())
        if not paths:
            raise InputError(f"files: no file in {self._folder} matches {pattern!r}")
        return paths

    def _read(self, path: Path) -> bytes:
        if path not in self._contents:
            self._contents[path] = read_bytes(path, MAX_INPUT_BYTES)
        return self._contents[path]


class _LocalModules(ModuleFinder):
    """Also follows imports into a folder without ``__init__.py``, where `ModuleFinder` fails."""

    def import_module(self, partname: str, fqname: str, parent: Any) -> Any:
        spec = PathFinder.find_spec(partname, (parent.__path__ or []) if parent else self.path)
        if spec is None or spec.origin is not None:
            return super().import_module(partname, fqname, parent)
        package: Any = self.add_module(fqname)
        package.__path__ = list(spec.submodule_search_locations or ())
        return package


def _locate_function(problem: str, folder: Path) -> tuple[str, dict[str, Path]]:
    """Return ``module:function`` as a worker will import it, and the code to send along."""
    if problem.lower() in BUILT_IN:
        return BUILT_IN[problem.lower()], {}
    module, _, function = problem.rpartition(":")
    if not module or not function.isidentifier():
        choices = ", ".join(map(repr, BUILT_IN))
        raise InputError(f"problem must be {choices} or 'file.py:function', not {problem!r}")
    script = folder / (module if module.endswith(".py") else f"{module}.py")
    if not script.is_file():
        if module.endswith(".py"):
            raise InputError(f"problem: there is no file {script}")
        return problem, {}
    finder = _LocalModules(path=[str(script.parent)])
    try:
        finder.run_script(str(script))
    except SyntaxError as error:
        raise InputError(error.msg, error.filename, error.lineno) from None
    found: list[Any] = list(finder.modules.values())
    paths = [Path(module.__file__) for module in found if module.__file__]
    return f"{script.stem}:{function}", {
        path.relative_to(script.parent).as_posix(): path for path in paths
    }


def _import(reference: str) -> Callable[..., Any]:
    module, _, function = reference.partition(":")
    if str(scratch()) not in sys.path:
        sys.path.insert(0, str(scratch()))
    importlib.invalidate_caches()
    factory = getattr(importlib.import_module(module), function, None)
    if not callable(factory):
        raise InputError(f"{module} has no function called {function!r}")
    return factory


def _unpacked_input(file: InputFile) -> str:
    return str(_unpack(scratch() / ".inputs" / digest(file.content) / file.name, file.content))


def _unpack(path: Path, content: bytes) -> Path:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return path


def _map_values(change: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _map_values(change, item) for key, item in value.items()}
    if isinstance(value, list):
        return [_map_values(change, item) for item in value]
    return change(value)
