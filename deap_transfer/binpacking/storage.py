"""Loading any kind of policy, or an apprentice, from a file or by its name."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

from deap_transfer.binpacking import classic, schema
from deap_transfer.binpacking.matrix import PolicyMatrix
from deap_transfer.binpacking.packer import Policy
from deap_transfer.binpacking.scoring import TreePolicy
from deap_transfer.binpacking.training import RULES
from deap_transfer.errors import InputError
from deap_transfer.io.documents import validate
from deap_transfer.io.files import StrPath
from deap_transfer.runs.folder import RunFolder


def load(path: StrPath) -> Any:
    """Read a saved policy or apprentice, or the tree in a finished run's folder."""
    if (run := RunFolder(Path(path))).exists():
        path = run.finished(run.policy_json)
    return schema.read(path, _build)


def load_policy(path: StrPath) -> PolicyMatrix | TreePolicy:
    """Read what `PolicyMatrix.save` or `TreePolicy.save` wrote, or a finished run's folder."""
    policy = load(path)
    if not isinstance(policy, PolicyMatrix | TreePolicy):
        raise InputError("this is an apprentice, not a policy; use Apprentice.load", path)
    return policy


def _rule_named(text: str) -> Callable[[], Policy] | None:
    rules = {name.replace("-", ""): rule for name, rule in RULES.items()}
    return rules.get(re.sub(r"[-_\s]|\(\)", "", text.lower()))


def run_of(text: str) -> RunFolder | None:
    """Return the run that a policy's name stands for: its folder, or the policy.json in it."""
    path = Path(text)
    run = RunFolder(path.parent if path.name == "policy.json" else path)
    return run if run.exists() and not _rule_named(text) else None


def policy_of(text: str) -> Any:
    """Return the rule, the saved file's content or the tree that a text stands for."""
    if rule := _rule_named(text):
        return rule()
    is_file = text.lower().endswith(".json") or ("(" not in text and Path(text).is_file())
    if is_file or run_of(text):
        return load(text)
    try:
        return TreePolicy(text)
    except InputError as error:
        if "(" in text:
            raise
        raise InputError(
            f"unknown policy {text!r}; give {', '.join(RULES)}, a file, a run or an expression"
        ) from error


def as_data(policy: Policy) -> Any:
    """Return a tree or a matrix as it is saved, and a classic rule as the name of its class."""
    if isinstance(policy, TreePolicy | PolicyMatrix):
        kind = "tree" if isinstance(policy, TreePolicy) else "matrix"
        return schema.document(kind, **{f.name: getattr(policy, f.name) for f in fields(policy)})
    if type(policy) not in RULES.values():
        raise InputError(f"only a classic rule, a tree or a matrix can be saved, not {policy!r}")
    return type(policy).__name__


def save_packer(path: StrPath, state: dict[str, Any]) -> None:
    """Write the state of a `Packer`."""
    schema.PACKER.write(path, schema.PACKER.header | state | {"policy": as_data(state["policy"])})


def load_packer(path: StrPath, restore: Callable[[dict[str, Any]], Any]) -> Any:
    """Read the state of a `Packer`, and `restore` it."""

    def build(data: Any) -> Any:
        saved = validate(schema.Packer, data)
        rule = saved.policy
        policy = getattr(classic, rule)() if isinstance(rule, str) else _build(rule)
        return restore(dict(saved) | {"policy": policy})

    return schema.PACKER.read(path, build)


def _build(saved: schema.Saved) -> Any:
    if isinstance(saved, schema.Tree):
        return TreePolicy(saved.expression)
    if isinstance(saved, schema.Matrix):
        options = saved.model_dump(include={"scores", "ties", "acceptance", "crowd"})
        return PolicyMatrix(saved.distribution.build(), **options)
    from deap_transfer.binpacking.apprentice import Apprentice  # scikit-learn is slow to import

    return Apprentice._from_saved(saved)
