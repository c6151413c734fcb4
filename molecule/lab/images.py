"""Root file systems: the lowest, read-only layer of each host."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from .system import cached, run

LOGIN = "ops"
LOGIN_UID = 1000

# No compiler and no Python headers: installing those is the product's job.
PACKAGES = (
    *("systemd", "systemd-sysv", "dbus", "libpam-systemd", "openssh-server", "sudo", "acl"),
    *("python3", "python3-venv", "python3-apt", "iproute2", "procps", "curl", "ca-certificates", "tzdata"),
)
IDLE_UNITS = "apt-daily.timer apt-daily-upgrade.timer e2scrub_all.timer e2scrub_reap.service fstrim.timer"
OPTIONS = (
    "--mode=root",
    "--variant=apt",
    "--dpkgopt=force-unsafe-io",
    *(f"--dpkgopt=path-exclude=/usr/share/{unread}/*" for unread in ("doc", "man", "locale")),
    f'--customize-hook=chroot "$1" useradd --create-home --shell /bin/bash --uid {LOGIN_UID} {LOGIN}',
    f'--customize-hook=chroot "$1" systemctl mask {IDLE_UNITS} console-getty.service',
    '--customize-hook=: > "$1/etc/resolv.conf"; : > "$1/etc/machine-id"',
)


def image(suite: str, extra_packages: Iterable[str]) -> Path:
    arguments = [*OPTIONS, f"--include={','.join(sorted({*PACKAGES, *extra_packages}))}", suite]

    def build(root: Path) -> None:
        run("mmdebstrap", *arguments, root)

    return cached("image", arguments, build)


def python_version(root: Path) -> str:
    return (root / "usr/bin/python3").readlink().name.removeprefix("python")
