"""Small files that are never seen half written, and names made from content."""

from __future__ import annotations

import hashlib
import json
import os
import tempfile
from pathlib import Path
from typing import Any

from .errors import FleetError


def write_atomically(path: Path, text: str, mode: int = 0o644, group: int = -1) -> None:
    make_directory(path.parent)
    descriptor, scratch = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "w", encoding="utf-8") as file:
            os.fchown(descriptor, -1, group)
            os.fchmod(descriptor, mode)
            file.write(text)
            file.flush()
            os.fsync(descriptor)
        Path(scratch).replace(path)
    finally:
        Path(scratch).unlink(missing_ok=True)


def make_directory(path: Path) -> None:
    """Create it and its parents so that the service account can enter them, whatever the umask."""
    for folder in reversed([path, *path.parents]):
        if not folder.is_dir():
            folder.mkdir(exist_ok=True)
            folder.chmod(folder.stat().st_mode | 0o755)


def write_document(path: Path, version: int, content: dict[str, Any]) -> None:
    write_atomically(path, json.dumps({"format": version, **content}, indent=1, sort_keys=True) + "\n")


def read_document(path: Path, version: int) -> dict[str, Any] | None:
    """The content of a file from `write_document`, or None if there is no such file."""
    try:
        content = json.loads(path.read_bytes())
    except FileNotFoundError:
        return None
    except ValueError as error:
        raise FleetError(f"{path} is damaged: {error}. Restore it, or move it away to start afresh.") from error
    found = content.pop("format", None) if isinstance(content, dict) else None
    if found != version:
        raise FleetError(
            f"{path} has format {found!r}, and this release of the collection reads format {version}. "
            "Use the release that wrote it, or a newer one."
        )
    return dict(content)


def content_id(inputs: Any) -> str:
    """A short name that changes whenever any of the JSON-like `inputs` does."""
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()[:12]


def nearest_existing(path: Path) -> Path:
    """Where `path` would be created: itself, or its closest parent that exists."""
    return next(folder for folder in (path, *path.parents) if folder.exists())
