"""Replace several files of a directory at one instant, on any file system that has symbolic links.

Old and new versions are staged side by side, with a link `current` to the old. Each file then becomes a link
through `current`, which changes nothing for a reader. One rename points `current` at the new. Last, the links give
way to the files they lead to. Killed at any step, the tree reads as all old or all new, and `settle` tidies up.
"""

from __future__ import annotations

import os
import shutil
from contextlib import suppress
from pathlib import Path

from ..errors import FleetError
from ..files import make_directory, write_atomically
from .recipe import Sources

STAGE = ".vllm_patch.1"  # the number is the version of its layout


def replace_files(root: Path, files: Sources) -> None:
    stage = root / STAGE
    for path in files:
        target = root / path
        if target.is_dir() or not target.parent.resolve().is_relative_to(root.resolve()):
            raise FleetError(f"{target} is a directory, or lies behind a link out of {root}. Use a plain install.")
    try:
        make_directory(stage / "old")
        for path, text in files.items():
            _stage(root / path, stage / "old" / path, stage / "new" / path, text)
        _link(stage / "current", stage / "old", stage)
        for path in files:
            make_directory((root / path).parent)
            _link(root / path, stage / "current" / path, stage)
            _forget_bytecode(root / path)
        _link(stage / "current", stage / "new", stage)
    finally:
        settle(root)


def interrupted(root: Path) -> bool:
    return (root / STAGE).exists()


def settle(root: Path) -> None:
    """Make lasting whichever version the tree now reads as. Needs no free space."""
    stage = root / STAGE
    if not stage.exists():
        return
    for path in [staged.relative_to(stage / "new") for staged in (stage / "new").rglob("*.py")]:
        target, version = root / path, stage / "current" / path
        if target.is_symlink() and STAGE in target.readlink().parts:
            if version.exists():
                version.replace(target)
            else:
                target.unlink()
        with suppress(OSError):
            os.removedirs(target.parent)  # only those made for a file that never came
    shutil.rmtree(stage)


def _stage(target: Path, old: Path, new: Path, text: str) -> None:
    """The old file is never opened for writing: it may be a hard link into uv's cache."""
    if not target.exists():
        write_atomically(new, text)
        return
    status = target.stat()
    write_atomically(new, text, mode=status.st_mode & 0o777)
    with suppress(PermissionError):
        os.chown(new, status.st_uid, status.st_gid)
    make_directory(old.parent)
    if target.is_symlink():
        old.symlink_to(target.resolve())
        return
    try:
        os.link(target, old)
    except OSError:
        shutil.copy2(target, old)


def _link(link: Path, to: Path, stage: Path) -> None:
    (stage / "link").symlink_to(os.path.relpath(to, link.parent))
    (stage / "link").replace(link)


def _forget_bytecode(source: Path) -> None:
    """Bytecode of the unchecked kind, as some images have, would outlive its source."""
    for cached in (source.parent / "__pycache__").glob(f"{source.stem}.*.pyc"):
        cached.unlink()
