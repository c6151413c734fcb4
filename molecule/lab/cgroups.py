"""Every process of a lab runs in a cgroup of that lab's, so that tearing down ends those and no others."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from .system import run, wait_for


@cache
def _mount_point() -> Path:
    return Path(run("findmnt", "--types=cgroup2", "--first-only", "--noheadings", "-oTARGET").strip())


@dataclass(frozen=True)
class Cgroup:
    name: str

    def __truediv__(self, child: str) -> Cgroup:
        return Cgroup(f"{self.name}/{child}")

    @property
    def path(self) -> Path:
        return _mount_point() / self.name

    def wrap(self, *argv: object) -> list[str]:
        """Return a command that runs `argv` in this cgroup."""
        path = self.path
        path.mkdir(parents=True, exist_ok=True)
        return ["sh", "-c", 'echo $$ > "$0" && exec "$@"', str(path / "cgroup.procs"), *map(str, argv)]

    def cpu_seconds(self) -> float:
        """Of all processes that have ever run here."""
        counters = dict(line.split() for line in (self.path / "cpu.stat").read_text().splitlines())
        return int(counters["usage_usec"]) / 1e6

    def memory_mb(self) -> dict[int, float]:
        """By process, as PSS: a page that several processes share is divided between them."""
        found = {}
        for pid in (self.path / "cgroup.procs").read_text().split():
            with suppress(OSError, IndexError):  # it has ended
                kib = Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]
                found[int(pid)] = int(kib) * 1024 / 1e6
        return found

    @contextmanager
    def frozen(self) -> Iterator[None]:
        switch = self.path / "cgroup.freeze"
        switch.write_text("1")
        try:
            yield
        finally:
            switch.write_text("0")

    def remove(self) -> None:
        path = self.path
        if path.exists():
            (path / "cgroup.kill").write_text("1")
            wait_for(f"{path} to empty", lambda: "populated 0" in (path / "cgroup.events").read_text())
            run("find", path, "-depth", "-type", "d", "-delete")
