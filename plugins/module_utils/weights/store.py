"""What is kept for one repository under the destination: snapshots, their manifests, and pins."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from ..files import make_directory, read_document, write_document
from ..locks import exclusive
from .listing import Entry, Listing, digest_of, size_of
from .request import Request, is_commit

FORMAT = 1
WORKERS = 8
# A living writer is worth waiting for: on shared storage, it is fetching the very files that we want.
WAIT_FOR_WRITER_S = 48 * 3600


class Snapshot(NamedTuple):
    path: Path
    revision: str
    files: Listing
    layers: int | None  # None in check mode, while files are still to come
    changed: bool = False
    fetched: tuple[str, ...] = ()


class Store:
    """In check mode it takes no lock and writes nothing."""

    def __init__(self, request: Request, check_mode: bool) -> None:
        self.root = request.dest / request.repo.replace("/", "--")
        self.snapshots = self.root / "snapshots"
        self.manifests = self.root / "manifests"
        self.incoming = self.root / "incoming"
        self.check_mode = check_mode

    def writing(self) -> AbstractContextManager[None]:
        if self.check_mode:
            return nullcontext()
        make_directory(self.root)
        return exclusive(self.root / "lock", WAIT_FOR_WRITER_S)

    def manifest(self, name: str, directory: Path) -> Manifest:
        return Manifest(self.manifests / f"{name}.json", directory, self.check_mode)

    def downloaded(self, commit: str) -> Manifest:
        return self.manifest(commit, self.snapshots / commit)

    def all_downloaded(self) -> list[Manifest]:
        return [self.downloaded(file.stem) for file in sorted(self.manifests.glob("*.json")) if is_commit(file.stem)]

    def pins(self) -> dict[str, str]:
        return dict((read_document(self.root / "pins.json", FORMAT) or {}).get("pins", {}))

    def pin(self, ref: str, commit: str) -> None:
        """The caller is `writing`."""
        if not self.check_mode and not is_commit(ref):
            write_document(self.root / "pins.json", FORMAT, {"pins": {**self.pins(), ref: commit}})


class Manifest:
    """What a directory should hold, and which of its files need no hashing again."""

    def __init__(self, file: Path, directory: Path, check_mode: bool) -> None:
        self.file, self.directory, self.check_mode = file, directory, check_mode
        content = read_document(file, FORMAT) or {}
        self.revision: str | None = content.get("revision")
        self.files: Listing = {name: Entry(**entry) for name, entry in content.get("files", {}).items()}
        # Keyed by stamp, not by name: hosts that share this file may each have their own copy of the directory.
        self.hashed: dict[str, str] = content.get("hashed", {})
        # Set once all that these patterns select has passed every check.
        self.patterns: dict[str, list[str]] | None = content.get("patterns")
        self.layers: int | None = content.get("layers")

    def save(self) -> None:
        if not self.check_mode:
            files = {name: entry._asdict() for name, entry in self.files.items()}
            verdict = {"patterns": self.patterns, "layers": self.layers}
            write_document(self.file, FORMAT, dict(revision=self.revision, files=files, hashed=self.hashed, **verdict))

    def stamp(self, name: str) -> str:
        try:
            status = (self.directory / name).stat()
        except (FileNotFoundError, NotADirectoryError):
            return ""
        return f"{status.st_size}:{status.st_mtime_ns}:{name}"

    def remember(self, stamp: str, digest: str) -> None:
        self.hashed[stamp] = digest
        self.save()

    def doubtful(self, wanted: Listing) -> list[str]:
        """The files that `stat` alone cannot vouch for."""
        return [name for name, entry in wanted.items() if self.hashed.get(self.stamp(name)) != entry.digest]

    def bad(self, wanted: Listing) -> list[str]:
        """The files that are missing or differ. Hashes the doubtful ones."""
        suspects = {name: self.stamp(name) for name in self.doubtful(wanted)}

        def judge(name: str, digest: str) -> None:
            if digest == wanted[name].digest:
                self.remember(suspects.pop(name), digest)

        plausible = [name for name in suspects if size_of(self.directory / name) == wanted[name].size]
        in_parallel(plausible, lambda name: digest_of(self.directory / name, wanted[name].digest), judge)
        return sorted(suspects)


def in_parallel(names: Iterable[str], work: Callable[[str], Any], then: Callable[[str, Any], None]) -> None:
    """Call `then(name, work(name))` in this thread as each finishes. After an error, no more are started."""
    pool = ThreadPoolExecutor(WORKERS)
    try:
        jobs = {pool.submit(work, name): name for name in names}
        for job in as_completed(jobs):
            then(jobs[job], job.result())
    finally:
        pool.shutdown(cancel_futures=True)
