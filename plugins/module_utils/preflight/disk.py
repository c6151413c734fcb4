"""Whether the runtime and the weights will fit, file system by file system."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..files import nearest_existing
from .host import Host
from .results import Result

GB = 10**9


class Need(NamedTuple):
    what: str
    directory: Path
    size: float
    variable: str  # moves it elsewhere
    certain: bool  # else an estimate, which only warns


def disk(host: Host) -> Result:
    by_device: dict[int, list[Need]] = {}
    for need in _needs(host):
        by_device.setdefault(nearest_existing(need.directory).stat().st_dev, []).append(need)
    shortages = [shortage for needs in by_device.values() if (shortage := _shortage(needs))]
    if not shortages:
        return Result("pass", "There is room for what is still to be stored.")
    failed = any(shortage.status == "fail" for shortage in shortages)
    return Result("fail" if failed else "warn", " ".join(shortage.message for shortage in shortages))


def _needs(host: Host) -> Iterator[Need]:
    plan, weights = host.plan, host.plan["weights"]
    if not plan["runtime"]["prebuilt"]:
        yield Need("the runtime", host.layout.runtimes, plan["build"].get("size_gb", 0) * GB, "vllm_release_root", True)
    if not (weights["source"] or weights["offline"]):
        size = (plan["preflight"]["weights_gb"] or 0) * GB
        yield Need("the weights", Path(weights["dest"] or host.layout.models), size, "model_weights_dest", False)


def _shortage(needs: list[Need]) -> Result | None:
    place = nearest_existing(needs[0].directory)
    free = shutil.disk_usage(place).free
    if sum(need.size for need in needs) <= free:
        return None  # and no directory had to be walked
    left = [need._replace(size=need.size - _bytes_under(need.directory)) for need in needs]
    left = [need for need in left if need.size > 0]
    if sum(need.size for need in left) <= free:
        return None
    amounts = " and ".join(f"about {need.size / GB:.1f} GB for {need.what}" for need in left)
    return Result(
        "fail" if sum(need.size for need in left if need.certain) > free else "warn",
        f"{place} has {free / GB:.1f} GB free, and needs {amounts}. "
        f"Free some space, or set {' or '.join(need.variable for need in left)} to a larger disk.",
    )


def _bytes_under(directory: Path) -> int:
    total = 0
    for folder, _, names in os.walk(directory):
        for name in names:
            with suppress(OSError):
                total += Path(folder, name).lstat().st_size
    return total
