"""Patch a `vllm` package on disk: judge the outcome first, then write all of it or none."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ..errors import FleetError
from . import swap
from .analysis import damage, gaps, refuse
from .fixes import fixed
from .imports import Package
from .recipe import ADDED, FIXED, Sources


class Outcome(NamedTuple):
    changed: bool
    files: dict[str, tuple[str, str]]  # path -> text before and after
    gaps: list[str]


def patch(root: Path, overlay: Sources, check_mode: bool = False, allow_stock: bool = False) -> Outcome:
    """Lay `overlay` and the two fixes. With `allow_stock`, a vLLM with no backend gets the fixes alone."""
    if missing := [path for path in FIXED if not (root / path).is_file()]:
        hint = f"Did you mean {root / 'vllm'}?" if (root / "vllm").is_dir() else "Name one like site-packages/vllm."
        raise FleetError(f"{root} is not the directory of a vllm package: it has no {missing[0]}. {hint}")
    root = root.resolve()
    with _alone(root):
        before = read_package(root)
        package = Package({**before, **fixed(before)}, {**overlay, **fixed(overlay)}, whole=True)
        tolerated = allow_stock and not overlay and not before.keys() & set(ADDED)
        lacking = gaps(package)
        refuse(damage(package) + ([] if tolerated else lacking), f"Patching {root} would not work, so it is untouched:")
        changes = {path: text for path, text in package.files.items() if before.get(path) != text}
        changed = bool(changes) or swap.interrupted(root)
        if changed and not check_mode:
            try:
                swap.settle(root)
                swap.replace_files(root, changes)
            except OSError as error:
                raise FleetError(
                    f"Cannot write to {root}: {error.strerror}. It is not half patched. Mend that and run again."
                ) from error
    return Outcome(changed, {path: (before.get(path, ""), changes[path]) for path in sorted(changes)}, lacking)


def read_package(root: Path) -> dict[str, str]:
    """Python files with their text, and compiled modules by name."""
    files = {}
    for folder, folders, entries in os.walk(root):
        folders[:] = [name for name in folders if name != "__pycache__" and not name.startswith(".")]
        for file in (Path(folder, name) for name in entries if name.endswith((".py", ".so"))):
            with suppress(FileNotFoundError):  # an interrupted run's link to a file that never came
                text = file.read_bytes().decode(errors="replace") if file.suffix == ".py" else ""
                files[str(file.relative_to(root))] = text
    return files


@contextmanager
def _alone(root: Path) -> Iterator[None]:
    """Two runs take turns where the file system has locks. Locking the directory itself writes nothing."""
    descriptor = os.open(root, os.O_RDONLY)
    try:
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
