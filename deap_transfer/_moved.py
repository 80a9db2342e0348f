"""Modules that have moved since a release. Pickles and imports still name their old places."""

from __future__ import annotations

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

# Each folder, and the old names of the modules that went into it under the same file name.
_INTO_A_FOLDER = {
    "trees": "parsing archive.grammar",
    "methods": "operators population",
    "search": "evolution individuals problem retraining settings training variation",
    "ucarp.formats": "ucarp.days ucarp.loading ucarp.networkx_graphs ucarp.route_files "
    "ucarp.streets",
    "ucarp.model": "ucarp.generator ucarp.instance ucarp.routes ucarp.samples",
    "ucarp.policies": "ucarp.formulas ucarp.primitives ucarp.rules",
    "ucarp.simulation": "ucarp.evaluation",
}
MOVED = {
    f"deap_transfer.{old}": f"deap_transfer.{folder}.{old.rpartition('.')[2]}"
    for folder, names in _INTO_A_FOLDER.items()
    for old in names.split()
} | {"deap_transfer.archive.trees": "deap_transfer.trees.symbols"}


class Forwarder(MetaPathFinder, Loader):
    """Answers an import of an old name with the module in its new place."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(MOVED[module.__name__])


sys.meta_path.append(Forwarder())
