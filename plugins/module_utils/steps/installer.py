"""Install for the Python that runs this: with uv if there is one, else with pip, as an image may have either."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..errors import FleetError

# An image's Python may be the system's, which both guard.
UNGUARDED = {"UV_BREAK_SYSTEM_PACKAGES": "1", "PIP_BREAK_SYSTEM_PACKAGES": "1"}
NETWORK_ADVICE = "If the host needs a proxy, a mirror or a wheelhouse, set vllm_runtime_environment."


def install_lock(lock: Path, what: str, target: Path | None = None) -> None:
    """Every file must have its hash. With a `target`, the packages go there and the Python is left alone."""
    place = ["--target", str(target)] if target else []
    argv = [*_installer(), "--require-hashes", "--only-binary=:all:", *place, "-r", lock.name]
    # Some images set UV_OVERRIDE to pins that have no hash.
    environment = {"UV_COMPILE_BYTECODE": "0"} if target else UNGUARDED
    run(f"install {what}", argv, lock.parent, {**environment, "UV_OVERRIDE": ""}, NETWORK_ADVICE)


def install_wheel(wheel: Path) -> None:
    """In place of what is there, even of the same version."""
    argv = [*_installer(), "--force-reinstall", "--no-cache-dir", wheel.name]
    run(f"install {wheel.name}", argv, wheel.parent, UNGUARDED)


def run(purpose: str, argv: Sequence[str], cwd: Path, environment: Mapping[str, str], advice: str = "") -> None:
    """`purpose` completes the sentence "Could not ..."."""
    done = subprocess.run(
        argv, cwd=cwd, env={**os.environ, **environment}, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False
    )
    if done.returncode:
        said = done.stdout.decode(errors="replace").strip().splitlines()[-12:]
        raise FleetError("\n".join([f"Could not {purpose}:", *said, advice]).strip())


def _installer() -> list[str]:
    if not shutil.which("uv"):
        return [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
    # uv does not read pip's variable.
    no_index = os.environ.get("PIP_NO_INDEX", "").lower() in ("1", "true", "yes", "on")
    return ["uv", "pip", "install", "--python", sys.executable, "--quiet", "--no-deps", *["--no-index"] * no_index]
