"""How to run something inside a runtime, whatever holds it."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import FleetError


@dataclass(frozen=True)
class Sandbox:
    """What the program needs of the host. Paths are the same inside as outside."""

    name: str
    environment: dict[str, str] = field(default_factory=dict)
    secret_names: tuple[str, ...] = ()  # variables whose values the caller's environment supplies; never in argv
    read_only: tuple[Path, ...] = ()
    writable: tuple[Path, ...] = ()
    gpus: tuple[str, ...] = ()


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    environment: dict[str, str]  # to add to the process's
    stop: list[str] | None = None  # removes what killing the process tree would not


def launch(runtime: Mapping[str, Any], python_args: Sequence[str], sandbox: Sandbox) -> Launch:
    if runtime["kind"] not in KINDS:
        raise FleetError(
            f"Runtime {runtime['id']} is of kind {runtime['kind']}, and this release of the collection knows "
            f"{', '.join(KINDS)}. Use the release that built it, or a newer one."
        )
    return KINDS[runtime["kind"]](runtime, python_args, sandbox)


def _visible_devices(runtime: Mapping[str, Any], sandbox: Sandbox) -> str:
    """vLLM reads an empty list as "GPUs will come" and keeps its Triton kernels, so a CPU runtime must say -1."""
    return ",".join(sandbox.gpus) or ("" if runtime.get("cuda") else "-1")


def _venv(runtime: Mapping[str, Any], python_args: Sequence[str], sandbox: Sandbox) -> Launch:
    environment = {**sandbox.environment, "CUDA_VISIBLE_DEVICES": _visible_devices(runtime, sandbox)}
    # A site's Python may find vLLM through the inherited path. One that we built must not be led astray by it.
    inherited = os.environ.get("PYTHONPATH") if runtime.get("prebuilt") else None
    search_path = (runtime.get("plugins"), environment.get("PYTHONPATH", inherited))
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, search_path))
    return Launch([runtime["python"], *python_args], environment)


KINDS: dict[str, Callable[[Mapping[str, Any], Sequence[str], Sandbox], Launch]] = {"venv": _venv}
