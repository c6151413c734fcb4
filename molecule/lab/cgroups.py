"""Every process of a lab runs in a cgroup of that lab's, so that tearing down ends those and no others."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from .system import run, wait_for


@dataclass(frozen=True)
class Cgroup:
    name: str

    def __truediv__(self, child: str) -> Cgroup:
        return Cgroup(f"{self.name}/{child}")

    @property
    def path(self) -> Path:
        return Path(run("findmnt", "--types=cgroup2", "--first-only", "--noheadings", "-oTARGET").strip(), self.name)

    def wrap(self, *argv: object) -> list[str]:
        """Return a command that runs `argv` in this cgroup."""
        path = self.path
        path.mkdir(parents=True, exist_ok=True)
        return ["sh", "-c", 'echo $$ > "$0" && exec "$@"', str(path / "cgroup.procs"), *map(str, argv)]

    def remove(self) -> None:
        path = self.path
        if path.exists():
            (path / "cgroup.kill").write_text("1")
            wait_for(f"{path} to empty", lambda: "populated 0" in (path / "cgroup.events").read_text())
            run("find", path, "-depth", "-type", "d", "-delete")
