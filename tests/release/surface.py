"""Describing the public surface of whichever deap_transfer is imported."""

import inspect
from importlib import import_module

import typer

PACKAGES = ["", ".archive", ".methods", ".ucarp", ".binpacking", ".study", ".plotting"]


def names():
    """Map each public name, and each public member of a class, to its parameters or None."""
    found = {}
    for package in PACKAGES:
        module = import_module(f"deap_transfer{package}")
        for name in module.__all__:
            thing = getattr(module, name)
            found[f"{module.__name__}.{name}"] = _parameters(thing)
            for member in _members(thing):
                parameters = _parameters(getattr(thing, member, None))
                found[f"{module.__name__}.{name}.{member}"] = parameters
    return found


def _members(thing):
    if not inspect.isclass(thing):
        return []
    ours = [base for base in thing.__mro__ if base.__module__.startswith("deap_transfer")]
    every = {name for base in ours for name in (*vars(base), *inspect.get_annotations(base))}
    return sorted(name for name in every if not name.startswith("_") or name == "__call__")


def _parameters(thing):
    """Return ``name kind default`` for each parameter."""
    try:
        parameters = inspect.signature(thing).parameters.values()
    except (TypeError, ValueError):
        return None
    return [f"{each.name} {each.kind.name} {_default(each.default)}" for each in parameters]


def _default(value):
    if value is inspect.Parameter.empty:
        return "required"
    return repr(value) if isinstance(value, int | float | str | None) else "optional"


def commands():
    """Map each command to its flags and arguments, with whether each is required."""
    from deap_transfer.cli import app

    def walk(command, path):
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        flags = {
            flag: each.required
            for each in command.params
            if each not in arguments
            for flag in each.opts
        }
        yield path, flags | {f"argument {n}": each.required for n, each in enumerate(arguments)}
        for name, child in getattr(command, "commands", {}).items():
            yield from walk(child, f"{path} {name}")

    return dict(walk(typer.main.get_command(app), "deap-transfer"))
