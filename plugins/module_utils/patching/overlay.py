"""Read an overlay into memory from a tarball, a directory or git. Nothing is ever unpacked onto the disk."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import os
import tarfile
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from ..errors import FleetError
from ..files import write_atomically
from .git import Repository, Revision
from .recipe import OVERLAY, Sources

MAX_BYTES = 8 * 2**20
MAX_FILES = 500
DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZ": bz2.open, b"\xfd7": lzma.open}

Entries = Iterable[tuple[str, bytes]]


def read(path: Path) -> dict[str, str]:
    """A tarball or a directory. From a whole checkout of vLLM, only the recipe's six files are taken."""
    if (path / "vllm/__init__.py").is_file() and (path / "setup.py").is_file():
        return _collect(path, (_file(path, path / "vllm" / name) for name in OVERLAY))
    if path.is_dir():
        return _collect(path, _directory(path))
    if not path.is_file():
        raise FleetError(f"There is no tarball or directory {path} on this host. Copy it there, or mend the path.")
    try:
        return _collect(path, _tarball(path))
    except PermissionError:
        raise
    except (tarfile.TarError, EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        raise FleetError(
            f"{path} is not a whole tarball ({error}). Expected tar, plain or with gzip, bzip2 or xz. Fetch it again."
        ) from error


def fetch(revision: Revision) -> tuple[dict[str, str], str]:
    """The recipe's six files as they are at `revision`, and its commit."""
    where = f"{revision.ref} of {revision.url}"
    with tempfile.TemporaryDirectory(prefix="vllm-overlay-") as scratch:
        repository = Repository(Path(scratch))
        commit = repository.fetch(revision, shallow=True)
        entries = []
        for name in (f"vllm/{path}" for path in OVERLAY):
            listed = repository.text("ls-tree", "--long", commit, "--", name).split()
            if not listed or not listed[0].startswith("100"):
                raise FleetError(f"{where} has no plain file {name}. Name a ref that holds pull request 38476.")
            _within_limits(where, int(listed[3]))
            entries.append((name, repository.read(listed[2]) or b""))
    return _collect(where, entries), commit


def save(overlay: Sources, directory: Path) -> None:
    """Write what `read` takes back, as for an image's build context."""
    for path, text in overlay.items():
        write_atomically(directory / "vllm" / path, text)


def _tarball(path: Path) -> Iterator[tuple[str, bytes]]:
    with path.open("rb") as file:
        opener = DECOMPRESSORS.get(file.read(2), open)
    with opener(path, "rb") as stream:
        data = stream.read(MAX_BYTES + 1)
    _within_limits(path, len(data))
    with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
        for member in archive:
            name = PurePosixPath(member.name)
            if name.is_absolute() or ".." in name.parts:
                raise FleetError(
                    f"{path} holds {member.name!r}, an absolute path or one with '..'. Pack paths that begin vllm/."
                )
            if not member.isdir():
                if not member.isfile():
                    raise _not_plain(path, member.name)
                _within_limits(path, member.size)  # a sparse file is larger than the archive
                content = archive.extractfile(member)
                if content and not any(map(_litter, name.parts)):
                    yield str(name), content.read()


def _directory(root: Path) -> Iterator[tuple[str, bytes]]:
    for folder, folders, files in os.walk(root, onerror=_raise):
        folders[:] = [name for name in folders if not _litter(name)]
        for path in sorted(Path(folder, name) for name in folders + files if not _litter(name)):
            if path.is_symlink() or not path.is_dir():
                yield _file(root, path)


def _file(root: Path, path: Path) -> tuple[str, bytes]:
    name = str(path.relative_to(root))
    if not os.path.lexists(path):
        raise FleetError(f"The checkout {root} has no {name}. Check out pull request 38476 there.")
    if path.is_symlink() or not path.is_file():
        raise _not_plain(root, name)
    _within_limits(root, path.stat().st_size)
    return name, path.read_bytes()


def _collect(where: object, entries: Entries) -> dict[str, str]:
    files: dict[str, str] = {}
    size = 0
    for name, data in entries:
        size += len(data)
        _within_limits(where, size, len(files) + 1)
        if not name.endswith(".py"):
            raise FleetError(f"{where} holds {name!r}. Nothing is compiled, so it must be Python only: leave that out.")
        try:
            files[name] = data.decode()
        except UnicodeDecodeError as error:
            raise FleetError(f"{name} in {where} is not UTF-8 text. Save it as UTF-8.") from error
    if not files:
        raise FleetError(f"{where} holds no files. Expected Python files with paths that begin vllm/.")
    # Paths begin at the package, at `vllm/`, or at some folders round that.
    prefix = min((name[: f"/{name}".rindex("/vllm/") + 5] for name in files if "/vllm/" in f"/{name}"), default="")
    if stray := [name for name in files if not name.startswith(prefix)]:
        raise FleetError(f"{where} holds {stray[0]!r}, which is outside {prefix}. Leave it out.")
    return {name.removeprefix(prefix): text for name, text in files.items()}


def _litter(name: str) -> bool:
    """What macOS, git, editors and Python leave about."""
    return name.startswith(".") or name in ("__MACOSX", "__pycache__")


def _within_limits(where: object, size: int, files: int = 1) -> None:
    if size > MAX_BYTES or files > MAX_FILES:
        raise FleetError(
            f"{where} is beyond an overlay's limit of {MAX_BYTES >> 20} MiB unpacked and {MAX_FILES} files. "
            "Give only the files that change."
        )


def _not_plain(where: Path, name: str) -> FleetError:
    return FleetError(f"{name!r} in {where} is a link or a special file. Put a plain file in its place.")


def _raise(error: OSError) -> None:
    raise error
