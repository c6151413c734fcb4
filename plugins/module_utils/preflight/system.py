"""Checks of what the operating system must offer the server."""

from __future__ import annotations

import shutil
from pathlib import Path

from ..containers import engine, install
from ..runtime import packages
from .host import Host
from .results import Result

SHARED_MEMORY = Path("/dev/shm")
LINGERING = Path("/var/lib/systemd/linger")
SHARED_MIB_ALONE = 32
SHARED_MIB_PARALLEL = 1024  # NCCL's buffers and vLLM's queues between workers


def compiler(host: Host) -> Result:
    missing = packages.missing_packages(host.plan)
    if not missing:
        return Result("pass", "No compiler or Python header is missing.")
    if packages.will_install(host.plan):
        return Result("pass", f"{', '.join(missing)} will be installed.")
    return Result(
        "fail",
        f"The runtime compiles code on the host, which lacks {', '.join(missing)}. "
        f"Run `{packages.install_command(host.plan, missing)}`.",
    )


def container_engine(host: Host) -> Result | None:
    if host.plan["runtime"]["kind"] == "venv":
        return None
    if names := install.to_install(host.plan):
        return Result("pass", f"{', '.join(names)} will be installed.")
    return Result("pass", f"{engine.require_ready(host.plan).path} works.")


def shared_memory(host: Host) -> Result | None:
    if host.plan["runtime"]["kind"] == "docker":
        return None  # the container has its own
    needed = SHARED_MIB_PARALLEL if len(host.plan["serve"]["gpus"]) > 1 else SHARED_MIB_ALONE
    usage = shutil.disk_usage(SHARED_MEMORY)
    if not usage.total:
        return Result("pass", f"{SHARED_MEMORY} has no limit.")
    # What our running server uses comes back when it stops.
    room = (usage.total if host.own_pids() else usage.free) >> 20
    if room < needed:
        return Result(
            "fail",
            f"{SHARED_MEMORY} has room for {room} MiB, and the workers need {needed} MiB. Run "
            f"`mount -o remount,size=16G {SHARED_MEMORY}`, or start the container with `--shm-size=16g`.",
        )
    return Result("pass", f"{SHARED_MEMORY} has room for {room} MiB.")


def linger(host: Host) -> Result | None:
    if host.plan["host"]["systemd"] != "user":
        return None
    user = host.plan["host"]["user"]
    if (LINGERING / user).exists():
        return Result("pass", f"Linger is on for {user}.")
    off, remedy = f"Linger is off for {user}, so at logout", f"Run `sudo loginctl enable-linger {user}`."
    if host.plan["serve"]["supervisor"] == "supervisord":
        return Result("warn", f"{off} logind may remove the server's shared memory. {remedy}")
    return Result("fail", f"{off} systemd would stop the server. {remedy}")
