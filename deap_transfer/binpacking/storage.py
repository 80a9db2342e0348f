"""Loading a file that may hold any kind of policy, or an apprentice."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from deap_transfer.binpacking import schema
from deap_transfer.binpacking.matrix import PolicyMatrix
from deap_transfer.binpacking.scoring import TreePolicy
from deap_transfer.errors import InputError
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


def _build(saved: schema.Saved) -> Any:
    if isinstance(saved, schema.Tree):
        return TreePolicy(saved.expression)
    if isinstance(saved, schema.Matrix):
        options = saved.model_dump(include={"scores", "ties", "acceptance", "crowd"})
        return PolicyMatrix(saved.distribution.build(), **options)
    from deap_transfer.binpacking.apprentice import Apprentice  # scikit-learn is slow to import

    return Apprentice._from_saved(saved)
