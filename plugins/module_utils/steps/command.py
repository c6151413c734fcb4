"""The steps of a build that change its vLLM. They run inside the runtime, as the package `glm_fleet_build`."""

from __future__ import annotations

import base64
import json
import sys
from collections.abc import Callable
from pathlib import Path

from ..errors import FleetError
from ..patching.analysis import damage, gaps, refuse
from ..patching.command import installed_vllm
from ..patching.imports import Package
from ..patching.package import patch, read_package
from . import installer, precompiled

HOME = Path(__file__).parents[1]


def overlay(files: str) -> None:
    patch(installed_vllm(), json.loads((HOME / files).read_bytes()))


def source(archive: str, wheel: str, tools: str) -> None:
    precompiled.install(base64.b64decode((HOME / archive).read_bytes()), HOME / wheel, HOME / tools, scratch_in=HOME)


def packages(lock: str) -> None:
    installer.install_lock(HOME / lock, "Ray")


def check() -> None:
    root = installed_vllm()
    package = Package(read_package(root), {}, whole=True)
    refuse(damage(package) + gaps(package), f"{root} lacks the pull request or the two Ampere fixes:")


STEPS: dict[str, Callable[..., None]] = {step.__name__: step for step in (overlay, source, packages, check)}


def main() -> None:
    name, *arguments = sys.argv[1:]
    try:
        STEPS[name](*arguments)
    except (FleetError, OSError) as error:
        raise SystemExit(str(error)) from None


if __name__ == "__main__":
    main()
