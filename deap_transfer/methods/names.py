"""The one table of method names, for the command line and for studies."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable
from typing import Any

from deap_transfer.errors import InputError
from deap_transfer.methods.base import Method, Source
from deap_transfer.methods.frequent_sub import FrequentSub
from deap_transfer.methods.full_tree import FullTree
from deap_transfer.methods.ppt import PPT
from deap_transfer.methods.sub_tree import SubTree

Factory = Callable[..., Method]


def _key(name: str) -> str:
    return re.sub(r"[-_\s]", "", str(name)).lower()


_FACTORIES: dict[str, Factory] = {
    _key(method.__name__): method for method in (PPT, FullTree, SubTree, FrequentSub)
}


def method_names() -> list[str]:
    """Return the names that `make_method` knows."""
    return list(_FACTORIES)


def register_method(name: str, factory: Factory) -> None:
    """Let `make_method` call ``factory(archive, **options)`` for `name`, in this process."""
    if _is_built_in(_FACTORIES.get(_key(name))):
        raise InputError(f"{name!r} is the name of a built-in method")
    _FACTORIES[_key(name)] = factory


def check_method(name: str, /, **options: Any) -> str:
    """Refuse an unknown name or option before there is an archive. Return the table's name."""
    key = _known(name)
    signature = inspect.signature(_FACTORIES[key])
    try:
        signature.bind(None, **_without_unused_seed(_FACTORIES[key], options))
    except TypeError as error:
        known = ", ".join(list(signature.parameters)[1:]) or "none"
        raise InputError(f"method {key!r}: {error}; its options are: {known}") from None
    return key


def needs_history(name: str) -> bool:
    """Tell whether a method reads more than the final generation. A user's own may."""
    factory = _FACTORIES[_known(name)]
    return bool(getattr(factory, "needs_history", not _is_built_in(factory)))


def make_method(name: str, archive: Source, /, **options: Any) -> Method:
    """Make a transfer method by name. Letter case, hyphens and underscores do not matter.

    `seed` may always be given: a method that has no use for it does not get it.
    """
    factory = _FACTORIES[check_method(name, **options)]
    return factory(archive, **_without_unused_seed(factory, options))


def _without_unused_seed(factory: Factory, options: dict[str, Any]) -> dict[str, Any]:
    takes_seed = "seed" in inspect.signature(factory).parameters
    return {key: value for key, value in options.items() if takes_seed or key != "seed"}


def _is_built_in(factory: Factory | None) -> bool:
    return getattr(factory, "__module__", "").startswith("deap_transfer.")


def _known(name: str) -> str:
    if _key(name) not in _FACTORIES:
        raise InputError(f"unknown method {name!r}; choose from {', '.join(_FACTORIES)}")
    return _key(name)
