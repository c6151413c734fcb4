"""The system packages that a runtime needs: Triton compiles C against Python's headers while it serves."""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from . import interpreters

INSTALL = {"Debian": ("apt-get", "install", "-y", "--no-install-recommends"), "RedHat": ("dnf", "install", "-y")}


def missing_packages(plan: Mapping[str, Any]) -> list[str]:
    """By the names of the host's family, or Debian's where that is unknown."""
    build = plan["build"]
    if plan["runtime"]["kind"] != "venv" or not (build.get("cuda") or build.get("compiles")):
        return []
    red_hat = plan["host"]["os_family"] == "RedHat"
    missing = []
    if build.get("compiles"):
        if not shutil.which("g++"):
            missing.append("gcc-c++" if red_hat else "g++")
    elif not any(map(shutil.which, (os.environ.get("CC", "gcc"), "clang"))):
        missing += ["gcc"] if red_hat else ["gcc", "libc6-dev"]
    elif plan["host"]["os_family"] == "Debian" and not Path("/usr/include/stdlib.h").exists():
        missing.append("libc6-dev")  # Debian's gcc only recommends it
    python = interpreters.for_runtime(plan)
    if python and not python.has_headers:
        missing.append(f"python{python.version}-{'devel' if red_hat else 'dev'}")
    return missing


def will_install(plan: Mapping[str, Any]) -> bool:
    host = plan["host"]
    return bool(plan["runtime"]["install_packages"] and host["is_root"] and host["os_family"] in INSTALL)


def install_command(plan: Mapping[str, Any], names: Sequence[str]) -> str:
    """What an administrator would type."""
    return shlex.join(["sudo", *INSTALL.get(plan["host"]["os_family"], INSTALL["Debian"]), *names])
