"""Install vLLM from source with VLLM_USE_PRECOMPILED: the binaries come from a hashed wheel, and nothing compiles."""

from __future__ import annotations

import io
import os
import sys
import tempfile
import zipfile
from pathlib import Path

from ..errors import FleetError
from . import installer

# Declares the compiled operators to Python, so a wheel whose copy differs was built from other kernels.
BINDINGS = "vllm/_custom_ops.py"
# The wheel is unpacked again at once, so compressing it would only take time.
BUILD = (
    "from setuptools import build_meta; build_meta.build_wheel('dist', {'--build-option': ['--compression=stored']})"
)


def install(archive: bytes, wheel_lock: Path, tools_lock: Path, scratch_in: Path) -> None:
    with tempfile.TemporaryDirectory(dir=scratch_in) as scratch:
        source, binaries, tools = (Path(scratch, name) for name in ("source", "binaries", "tools"))
        zipfile.ZipFile(io.BytesIO(archive)).extractall(source)
        # An installer knows the site's mirror and checks the hash. vLLM's build does neither.
        installer.install_lock(wheel_lock, "the wheel that holds the base's binaries", binaries)
        environment = build_environment(source, binaries, Path(scratch, "binaries.whl"))
        installer.install_lock(tools_lock, "the tools that package vLLM", tools)
        # The build would ask git for the package's data files, and an image may have no git.
        (source / "MANIFEST.in").write_text("graft vllm\nglobal-exclude *.pyc\n")
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(tools), os.environ.get("PYTHONPATH")]))
        installer.run("package the cherry-picked vLLM", [sys.executable, "-c", BUILD], source, environment)
        (wheel,) = source.glob("dist/*.whl")
        installer.install_wheel(wheel)


def build_environment(source: Path, binaries: Path, wheel: Path) -> dict[str, str]:
    """Pack `binaries` as `wheel`, and give the variables that name it. Without them the build takes a nightly."""
    (record,) = binaries.glob("vllm-*.dist-info")
    version = record.stem.removeprefix("vllm-")
    if not (binaries / BINDINGS).exists() or (binaries / BINDINGS).read_bytes() != (source / BINDINGS).read_bytes():
        raise FleetError(
            f"The wheel of vLLM {version} was built from another base: its {BINDINGS} differs from the source's. "
            "Set vllm_runtime_base_wheel to the wheel that was built from the base."
        )
    with zipfile.ZipFile(wheel, "w", strict_timestamps=False) as packed:
        for path in filter(Path.is_file, (binaries / "vllm").rglob("*")):
            packed.write(path, path.relative_to(binaries))
    return {
        "VLLM_USE_PRECOMPILED": "1",
        "VLLM_PRECOMPILED_WHEEL_LOCATION": str(wheel),
        "VLLM_VERSION_OVERRIDE": version,
        "VLLM_TARGET_DEVICE": "cuda",
    }
