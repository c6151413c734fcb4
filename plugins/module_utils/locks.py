"""One writer at a time, on any file system: flock is missing or per node on Lustre and GPFS, and mkdir is not."""

from __future__ import annotations

import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from . import processes
from .errors import FleetError
from .files import content_id, make_directory

HEARTBEAT_S = 10
ABANDONED_S = 180


@contextmanager
def exclusive(lock: Path, wait_s: float) -> Iterator[None]:
    """Hold the directory `lock`. A holder that died, here or on another host, is replaced."""
    me = processes.myself()
    mark = lock / f"{socket.gethostname()}@{_machine()}@{me.pid}@{me.started}"
    deadline = time.monotonic() + wait_s
    while not _take(mark):
        holders = _living_holders(lock)
        if holders and time.monotonic() > deadline:
            host, _boot, pid, _started = holders[0].name.rsplit("@", 3)
            raise FleetError(f"Process {pid} on {host} holds {lock}. Run again when it has finished.")
        time.sleep(0.2)
    done = threading.Event()
    threading.Thread(target=_beat, args=(mark, done), daemon=True).start()
    try:
        yield
    finally:
        done.set()
        with suppress(OSError):
            mark.unlink()
            lock.rmdir()


def _machine() -> str:
    return content_id(processes.boot_id())


def _take(mark: Path) -> bool:
    """Renaming a directory succeeds only onto nothing or onto an empty one, so the lock always names its holder."""
    claim = mark.parent.with_name(f".{mark.parent.name}.{content_id(mark.name)}")
    make_directory(claim)
    (claim / mark.name).touch()
    try:
        claim.rename(mark.parent)
    except OSError:
        (claim / mark.name).unlink()
        claim.rmdir()
        if mark.parent.exists() and not mark.parent.is_dir():
            raise
        return False
    return True


def _living_holders(lock: Path) -> list[Path]:
    """Removes the marks of the dead on its way. Each has its own name, so a new holder's is never at risk."""
    living = []
    with suppress(FileNotFoundError):
        for mark in lock.iterdir():
            _host, machine, pid, started = mark.name.rsplit("@", 3)
            if machine == _machine():
                alive = processes.is_alive(int(pid), int(started))
            else:
                alive = time.time() - mark.stat().st_mtime < ABANDONED_S
            if alive:
                living.append(mark)
            else:
                mark.unlink()
    return living


def _beat(mark: Path, done: threading.Event) -> None:
    while not done.wait(HEARTBEAT_S):
        with suppress(OSError):
            os.utime(mark)
