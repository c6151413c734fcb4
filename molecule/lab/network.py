"""One lab: a bridge in a network namespace of its own, with no way out, and a directory of state."""

from __future__ import annotations

import os
import subprocess
from dataclasses import dataclass
from ipaddress import IPv4Network
from pathlib import Path

from .cgroups import Cgroup
from .system import CACHE, remove_tree, run

NETWORK = IPv4Network("10.213.0.0/16")
CONTROLLER = NETWORK[1]
HUB_PORT = 8080
HUB_URL = f"http://{CONTROLLER}:{HUB_PORT}"
NAMESPACES = Path("/run/netns")


@dataclass(frozen=True)
class Lab:
    name: str

    @classmethod
    def current(cls) -> Lab:
        """The lab that this process was started in."""
        return cls(os.environ["LAB_NAME"])

    @property
    def namespace(self) -> str:
        return f"lab.{self.name}"

    @property
    def cgroup(self) -> Cgroup:
        return Cgroup(self.namespace)

    @property
    def directory(self) -> Path:
        return CACHE / "labs" / self.name

    @property
    def key(self) -> Path:
        return self.directory / "key"

    @property
    def host_key(self) -> Path:
        return self.directory / "host_key"

    @property
    def ssh_config(self) -> Path:
        return self.directory / "ssh_config"

    @property
    def is_open(self) -> bool:
        return (NAMESPACES / self.namespace).exists()

    def open(self) -> None:
        self.directory.mkdir(parents=True, mode=0o700)
        for key in (self.key, self.host_key):
            run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", self.namespace, "-f", key)
        run("ip", "netns", "add", self.namespace)
        self.ip("link", "set", "lo", "up")
        # A bridge with no address of its own changes it whenever a host comes or goes.
        self.ip("link", "add", "bridge0", "address", "02:00:00:00:00:01", "up", "type", "bridge")
        self.ip("address", "add", f"{CONTROLLER}/{NETWORK.prefixlen}", "dev", "bridge0")

    def close(self) -> None:
        """Remove all there is of the lab, however far opening or running it got."""
        self.cgroup.remove()
        for namespace in (*NAMESPACES.glob(f"{self.namespace}.*"), *NAMESPACES.glob(self.namespace)):
            run("ip", "netns", "delete", namespace.name)
        remove_tree(self.directory)

    def ip(self, *words: object) -> None:
        run("ip", "-netns", self.namespace, *words)

    def inside(self, part: str, *argv: object) -> list[str]:
        """Return a command that runs `argv` on the bridge. `ip netns exec` would hide the cgroups from it."""
        return (self.cgroup / part).wrap("nsenter", f"--net={NAMESPACES / self.namespace}", *argv)

    def spawn(self, part: str, *argv: object) -> None:
        """Start a process that outlives the caller, with its output in PART.log."""
        log = self.directory / f"{part}.log"
        log.parent.mkdir(exist_ok=True)
        with log.open("w") as output:
            command = self.inside(part, "setsid", "--fork", *argv)
            subprocess.run(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, check=True)
