"""Reading a user's text file, and the one way to write a file safely."""

from __future__ import annotations

import os
import uuid
from pathlib import Path

from deap_transfer.errors import InputError

StrPath = str | os.PathLike[str]


def read_bytes(path: StrPath, limit: int) -> bytes:
    """Return a file's content, refusing more than `limit` bytes without reading them."""
    with Path(path).open("rb") as file:
        content = file.read(limit + 1)
    if len(content) > limit:
        raise InputError(f"the file is larger than the limit of {limit / 2**20:g} MiB", path)
    return content


def read_text(path: StrPath, limit: int) -> str:
    """Return a UTF-8 file's text, refusing more than `limit` bytes."""
    try:
        return read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text; save it as UTF-8", path) from None


def write_atomically(path: StrPath, content: str | bytes) -> None:
    """Replace `path` in one step, so that a crash leaves the old file or the new one, whole."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
