"""Whether the driver can run the runtime's CUDA, by itself or through forward-compatibility libraries."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .host import Host
from .results import Result

# The driver that came with each CUDA. An older one of the same major version cannot compile that CUDA's PTX.
NATIVE_DRIVER = {"12.8": "570.26", "12.9": "575.51", "13.0": "580.65"}
FORWARD_BRANCHES = (535, 550, 565, 570, 575)


def driver(host: Host) -> Result | None:
    cuda = host.plan["build"].get("cuda")
    if not cuda:
        return None
    found, needed = host.gpus[0]["driver"], NATIVE_DRIVER.get(cuda)
    if not found:
        return Result("unknown", "nvidia-smi does not tell the driver's version. See why with `nvidia-smi -q`.")
    if not needed:
        return Result("unknown", f"The driver that CUDA {cuda} needs is not known here. See NVIDIA's release notes.")
    libraries = _libraries(host.plan["serve"]["environment"], cuda) or found
    if _version(libraries) < _version(found):
        return Result(
            "fail",
            f"vllm_serve_environment selects CUDA compatibility libraries {libraries}, which fail with error 803 on "
            f"the newer driver {found}. Remove them from it.",
        )
    if _version(found) >= _version(needed):
        return Result("pass", f"Driver {found} runs CUDA {cuda}.")
    too_old = f"The driver is {found}, and CUDA {cuda} needs {needed} or newer."
    if _version(found)[0] not in FORWARD_BRANCHES:
        return Result("fail", f"{too_old} Upgrade it: no forward-compatibility libraries support this branch.")
    if _version(libraries) >= _version(needed):
        return Result("pass", f"Driver {found} runs CUDA {cuda} through compatibility libraries {libraries}.")
    return Result(
        "fail",
        f"{too_old} Upgrade it, or install cuda-compat-{cuda.replace('.', '-')} and, in vllm_serve_environment, set "
        "VLLM_ENABLE_CUDA_COMPATIBILITY to 1 and VLLM_CUDA_COMPATIBILITY_PATH to the directory of its libcuda.",
    )


def _libraries(environment: Mapping[str, Any], cuda: str) -> str | None:
    """The version of the libcuda that the server's environment puts ahead of the driver's own."""
    folders = str(environment.get("LD_LIBRARY_PATH", "")).split(":")
    if str(environment.get("VLLM_ENABLE_CUDA_COMPATIBILITY")).strip().lower() in ("1", "true"):
        folders = [environment.get("VLLM_CUDA_COMPATIBILITY_PATH", ""), f"/usr/local/cuda-{cuda}/compat", *folders]
    for folder in filter(None, folders):
        for library in Path(folder).glob("libcuda.so.*"):
            if match := re.fullmatch(r"libcuda\.so\.(\d+(?:\.\d+)+)", library.resolve().name):
                return match[1]
    return None


def _version(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split(".")))
