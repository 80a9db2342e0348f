"""What a primitive reads beside its arguments. Compiled code holds these values as constants."""

from __future__ import annotations

import sys
from collections.abc import Hashable, Iterable, Iterator
from inspect import getattr_static
from itertools import product
from numbers import Number
from types import BuiltinFunctionType, CodeType, FunctionType, MemberDescriptorType, ModuleType
from typing import Any

import numpy as np

from deap_transfer.trees.randomness import closure_of

# The attributes in which callable objects, Numba, properties, methods and partials keep functions.
_WRAPPED = "__call__", "py_func", "fget", "__func__", "__self__", "func", "args", "keywords"
_OPAQUE = BuiltinFunctionType, np.ufunc


def numbers_read(functions: Iterable[Any]) -> Iterator[Hashable]:
    """Yield the numbers and texts that functions can reach by the names in their code.

    Objects are passed from function to function, so each is asked for every name that any uses.
    """
    pending, names, objects = list(functions), list(_WRAPPED), list[Any]()
    seen = {}  # which holds each value, so that no other gets its `id`
    while pending:
        value = pending.pop()
        if isinstance(value, _OPAQUE) or id(value) in seen:
            continue
        if value is None or isinstance(value, str | np.generic | Number):
            yield repr(value)
            continue
        seen[id(value)] = value
        match value:
            case np.ndarray():
                yield hash(value.tobytes())
            case dict():
                pending += value.values()
            case list() | tuple() | set() | frozenset():
                pending += value
            case FunctionType() if str(value.__module__).split(".")[0] in sys.stdlib_module_names:
                pass
            case FunctionType():
                own = _names(value.__code__)
                new = [name for name in dict.fromkeys(own) if name not in names]
                names += new
                pending += closure_of(value), value.__defaults__, value.__kwdefaults__
                pending += *map(value.__globals__.get, own), *_attributes(objects, new)
            case _:
                objects.append(value)
                pending += _attributes([value], names)


def _attributes(objects: list[Any], names: list[str]) -> Iterator[Any]:
    """Run no property: its values may never end, and a module's may warn or import."""
    for owner, name in product(objects, names):
        is_module = isinstance(owner, ModuleType)
        found = vars(owner).get(name) if is_module else getattr_static(owner, name, None)
        if found is not None:
            yield getattr(owner, name, None) if type(found) is MemberDescriptorType else found


def _names(code: CodeType) -> tuple[str, ...]:
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return sum(map(_names, inner), code.co_names)
