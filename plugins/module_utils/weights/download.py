"""Fill a snapshot of our own. A file gets its final name only after it has passed its checks."""

from __future__ import annotations

import errno
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from ..errors import FleetError
from ..files import content_id, make_directory, nearest_existing
from .contents import Unsound, check_model, tensor_names
from .hub import Hub
from .listing import Entry, Listing, digest_of, select, size_of, some
from .request import Request
from .store import Manifest, Snapshot, Store, in_parallel

# Completes a partial file from somewhere. Nothing that it delivers is trusted.
Fetch = Callable[[str, Entry, Path], None]
ATTEMPTS = 3


def download(request: Request, store: Store, hub: Hub, commit: str) -> Snapshot:
    manifest = store.downloaded(commit)
    listing = manifest.files or hub.listing(commit)
    wanted = select(listing, request)
    if manifest.patterns == request.patterns and not manifest.doubtful(wanted):
        return Snapshot(manifest.directory, commit, wanted, manifest.layers)
    with store.writing():
        manifest = store.downloaded(commit)  # another writer may have come first
        manifest.revision, manifest.files = commit, listing
        try:
            return _complete(request, store, manifest, wanted, partial(hub.fetch, commit))
        except Unsound as error:
            raise FleetError(
                f"{request.repo} at {commit} cannot be loaded. {error} Unless include or exclude leaves out a file, "
                "it was published so: choose another revision, or update once it is mended."
            ) from error
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise FleetError(
                f"{request.dest} ran out of space or quota. Free some and run again: the download carries on from here."
            ) from error


def _complete(request: Request, store: Store, manifest: Manifest, wanted: Listing, fetch: Fetch) -> Snapshot:
    commit = manifest.directory.name
    bad = {name: wanted[name] for name in manifest.bad(wanted)}
    twins = _twins(store, bad)
    needed = {name: entry for name, entry in bad.items() if name not in twins}
    if needed and request.offline:
        raise FleetError(
            f"In {manifest.directory}, these files are missing or damaged: {some(needed)}. The run is offline, "
            "so they cannot be fetched. Copy them from another host, or run once without the offline setting."
        )
    _check_space(request, store, needed)
    changed = bool(bad) or manifest.patterns != request.patterns
    if store.check_mode and bad:
        return Snapshot(manifest.directory, commit, wanted, None, changed, tuple(needed))
    if not store.check_mode:
        manifest.save()
        if request.ref not in store.pins():  # so that an interrupted first download ends on the commit it began with
            store.pin(request.ref, commit)
        make_directory(store.incoming)
        unlinked = {name: bad[name] for name, twin in twins.items() if not _link(store, manifest, name, twin)}
        _check_space(request, store, needed := {**needed, **unlinked})
        in_parallel(
            needed,
            lambda name: _receive(fetch, name, bad[name], _partial(store, name, bad[name]), manifest.directory / name),
            lambda name, _: manifest.remember(manifest.stamp(name), bad[name].digest),
        )
        shutil.rmtree(store.incoming)
    manifest.layers, manifest.patterns = check_model(manifest.directory, wanted), request.patterns
    manifest.save()
    return Snapshot(manifest.directory, commit, wanted, manifest.layers, changed, tuple(needed))


def _twins(store: Store, bad: Listing) -> dict[str, Path]:
    """Verified files of other revisions that have the content that we lack."""
    verified = {}
    for other in store.all_downloaded() if bad else ():
        for name in set(other.files) - set(other.doubtful(other.files)):
            verified[other.files[name].digest] = other.directory / name
    return {name: verified[entry.digest] for name, entry in bad.items() if entry.digest in verified}


def _link(store: Store, manifest: Manifest, name: str, twin: Path) -> bool:
    scratch = store.incoming / "link"
    scratch.unlink(missing_ok=True)
    try:
        os.link(twin, scratch)
    except OSError:  # a file system without hard links
        return False
    make_directory((manifest.directory / name).parent)
    scratch.replace(manifest.directory / name)
    manifest.remember(manifest.stamp(name), manifest.files[name].digest)
    return True


def _partial(store: Store, name: str, entry: Entry) -> Path:
    return store.incoming / f"{content_id([name, entry.digest])}.part"


def _check_space(request: Request, store: Store, needed: Listing) -> None:
    if not store.check_mode:
        for leftover in store.incoming.glob("*.xet"):  # of a killed run; Xet cannot carry on from them
            shutil.rmtree(leftover)
    need = sum(entry.size - (size_of(_partial(store, name, entry)) or 0) for name, entry in needed.items())
    free = shutil.disk_usage(nearest_existing(store.root)).free
    if need > free:
        raise FleetError(
            f"{request.repo} needs {_amount(need)} more in {request.dest}, which has {_amount(free)} free. "
            f"Free {_amount(need - free)}, or choose another destination (model_weights_dest, in the role)."
        )


def _amount(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"


def _receive(fetch: Fetch, name: str, entry: Entry, part: Path, final: Path) -> None:
    for attempts_left in reversed(range(ATTEMPTS)):
        if size_of(part) != entry.size:
            fetch(name, entry, part)
        found = digest_of(part, entry.digest)
        if found == entry.digest:
            break
        part.unlink()
        if not attempts_left:
            raise FleetError(
                f"{name} arrived damaged {ATTEMPTS} times: its hash is {found}, and the listing says {entry.digest}. "
                "Check the mirror or proxy, and this host's disk, then run again."
            )
    if name.endswith(".safetensors"):
        tensor_names(part, name)
    with suppress(PermissionError):  # some network file systems have no modes
        part.chmod(0o644)
    with part.open("rb") as file:
        os.fsync(file.fileno())
    make_directory(final.parent)
    part.replace(final)
