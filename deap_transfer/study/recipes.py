"""Problems in a form that can travel to a worker with a disk of its own.

A built problem does not pickle faithfully: an ephemeral constant takes a private copy of the
random generator with it. So a worker gets the factory, its arguments and the files that they
name, and builds the problem itself.
"""

from __future__ import annotations

import hashlib
import importlib
import inspect
import json
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.machinery import PathFinder
from modulefinder import ModuleFinder
from pathlib import Path
from typing import Any, NamedTuple

from deap import base

from deap_transfer.errors import InputError
from deap_transfer.io.files import read_bytes
from deap_transfer.methods import Expressions
from deap_transfer.methods.sources import load_source
from deap_transfer.runs.folder import archive_file
from deap_transfer.search.problem import Problem
from deap_transfer.study.algorithm import Algorithm
from deap_transfer.study.spec import Study, Table

BUILT_IN = {
    "ucarp": "deap_transfer.ucarp:problem",
    "binpacking": "deap_transfer.binpacking:problem",
}
MAX_INPUT_BYTES = 2**28
DATA_VARIABLE = "DEAP_TRANSFER_DATA"


def digest(value: object) -> str:
    """Return a short name for bytes or for JSON data, whatever the order of its keys."""
    content = value if isinstance(value, bytes) else json.dumps(value, sort_keys=True).encode()
    return hashlib.sha256(content).hexdigest()[:20]


class InputFile(NamedTuple):
    """A file that an argument names."""

    name: str
    content: bytes


class SavedSource(NamedTuple):
    """A source that needs no run: the `content` of an archive's file, and a digest of it."""

    key: str
    content: bytes


class BuiltProblem(NamedTuple):
    """What a factory returned, and whether it was given the seed of the run."""

    problem: Problem | Algorithm
    toolbox: base.Toolbox | None
    takes_seed: bool


@dataclass(frozen=True)
class PortableProblem:
    """A problem's factory, with the arguments and the files that it needs.

    Attributes
    ----------
    factory
        A function, or ``"module:function"``.
    arguments
        Its keywords, with an `InputFile` wherever one named a file.
    files
        The factory's own code and data, by path within the study's folder.
    key
        A digest of the above. It does not cover code that is not among the files.
    """

    factory: str | Callable[..., Any]
    arguments: Mapping[str, Any]
    files: Mapping[str, bytes]
    key: str

    @property
    def opaque(self) -> bool:
        """Whether the factory is a user's code that `key` does not cover."""
        if not isinstance(self.factory, str):
            return True
        module = self.factory.partition(":")[0].replace(".", "/")
        return self.factory not in BUILT_IN.values() and f"{module}.py" not in self.files

    def build(self, home: Path, seed: int) -> BuiltProblem:
        """Unpack the files in `home`, move into it and call the factory. For workers only."""
        for name, content in self.files.items():
            _unpack(home / name, content)
        if os.environ.get(DATA_VARIABLE):  # A relative path would break on moving into `home`.
            os.environ[DATA_VARIABLE] = str(Path(os.environ[DATA_VARIABLE]).expanduser().resolve())
        if self.files or not self.opaque:
            # Then no file is read that the key does not cover.
            os.chdir(home)
        factory = self.factory if callable(self.factory) else _import(self.factory, home)

        def unpacked(value: object) -> object:
            if not isinstance(value, InputFile):
                return value
            return str(
                _unpack(home / ".inputs" / digest(value.content) / value.name, value.content)
            )

        arguments = _map_values(unpacked, self.arguments)
        signature = inspect.signature(factory)
        if "threads" in signature.parameters:
            # The runs already keep every core busy.
            arguments.setdefault("threads", 1)
        if takes_seed := "run_seed" in signature.parameters and "run_seed" not in arguments:
            arguments["run_seed"] = seed
        try:
            signature.bind(**arguments)
        except TypeError as error:
            raise InputError(f"{error}; the keys are {', '.join(signature.parameters)}") from None
        match factory(**arguments):
            case Problem() | Algorithm() as problem:
                return BuiltProblem(problem, None, takes_seed)
            case (Problem() as problem, base.Toolbox() as toolbox):
                return BuiltProblem(problem, toolbox, takes_seed)
            case other:
                raise InputError(
                    "the factory must return a Problem, a Problem and a toolbox, or an Algorithm, "
                    f"not {type(other).__name__}"
                )


class ProblemReader:
    """Gathers the code and the files of a study's problems, reading each file once."""

    def __init__(self, study: Study) -> None:
        self._folder = study.folder.resolve()
        self._contents: dict[Path, bytes] = {}
        self._factory, code = _locate_factory(study.problem, self._folder)
        data = [path for pattern in study.files for path in self._matches(pattern)]
        self._files = {path.relative_to(self._folder).as_posix(): self._read(path) for path in data}
        self._files |= {name: self._read(path) for name, path in code.items()}

    def read(self, table: Table) -> PortableProblem:
        """Return the problem of a scenario's source or target table."""
        if self._factory == BUILT_IN["ucarp"] and "instance" in table:
            table = table | {"instance": _map_values(self._benchmark_file, table["instance"])}
        arguments = _map_values(self._packed, table)
        identity = [
            self._factory if isinstance(self._factory, str) else None,
            _map_values(lambda v: digest(v.content) if isinstance(v, InputFile) else v, arguments),
            {name: digest(content) for name, content in self._files.items()},
        ]
        return PortableProblem(self._factory, arguments, self._files, digest(identity))

    def source(self, name: str) -> SavedSource | Expressions:
        """Read an archive, a run's folder or a file of expressions."""
        path = self._folder / os.path.expanduser(name)  # noqa: PTH111
        if not path.exists():
            raise InputError(f"there is no file {path}")
        content = self._read(path := archive_file(path))
        source = load_source(path)
        return source if isinstance(source, Expressions) else SavedSource(digest(content), content)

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
        return InputFile(path.name, self._read(path)) if path else value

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


def _locate_factory(
    problem: str | Callable[..., Any], folder: Path
) -> tuple[str | Callable[..., Any], dict[str, Path]]:
    """Return the factory as a worker will know it, and the code to send along."""
    if callable(problem):
        return problem, {}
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


def _import(reference: str, home: Path) -> Callable[..., Any]:
    module, _, function = reference.partition(":")
    if str(home) not in sys.path:
        sys.path.insert(0, str(home))
    importlib.invalidate_caches()
    factory = getattr(importlib.import_module(module), function, None)
    if not callable(factory):
        raise InputError(f"{module} has no function called {function!r}")
    return factory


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
