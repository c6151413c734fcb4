"""Ask nvidia-smi, which may be missing, may hang, and may print a sentence in place of any number."""

from __future__ import annotations

import html
import re
import subprocess
from contextlib import suppress
from typing import TypedDict
from xml.etree import ElementTree

from ..diagnosis.log import explain
from ..errors import FleetError

TIMEOUT_S = 60  # eight GPUs without persistence mode can take half of this
CORRUPT_INFOROM = 14  # an exit status that comes with a full answer
MAX_REPORT = 16 * 2**20
PROCESS_NAME = re.compile(r"(?<=<process_name>).*(?=</process_name>)")


class GpuProcess(TypedDict):
    pid: int | None
    name: str | None
    memory_mib: int | None


class Gpu(TypedDict):
    index: int
    name: str | None
    uuid: str | None
    bus_id: str | None
    driver: str | None
    memory_mib: int | None
    memory_used_mib: int | None
    mig: bool | None
    processes: list[GpuProcess]


def ask(*arguments: str) -> str:
    try:
        process = subprocess.Popen(
            ["nvidia-smi", *arguments], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
    except OSError as error:
        raise FleetError(
            f"nvidia-smi cannot be run: {error.strerror}. Install the NVIDIA driver, or put nvidia-smi on the PATH."
        ) from error
    try:
        output = process.communicate(timeout=TIMEOUT_S)[0].decode(errors="replace")
    except subprocess.TimeoutExpired:
        process.kill()
        # Stuck inside the driver, it may never die; subprocess.run would wait for it.
        with suppress(subprocess.TimeoutExpired):
            process.communicate(timeout=1)
        raise FleetError(
            f"nvidia-smi gave no answer in {TIMEOUT_S} s, as when a GPU has fallen off the bus. "
            "Look for an Xid in `dmesg`, and power-cycle the host."
        ) from None
    if process.returncode not in (0, CORRUPT_INFOROM):
        raise FleetError(f"nvidia-smi failed with status {process.returncode}. {explain(output)}")
    return output


def compute_capabilities() -> dict[int, str]:
    """By index, for the GPUs that tell. The XML report does not have them."""
    rows = ask("--query-gpu=index,compute_cap", "--format=csv,noheader")
    return {int(index): value for index, value in re.findall(r"^(\d+), *(\d+\.\d+)\s*$", rows, re.MULTILINE)}


def parse_gpus(text: str) -> list[Gpu]:
    """Read `nvidia-smi -q -x`. Whatever it would not tell is None."""
    report = _report(text)
    return [
        Gpu(
            index=index,
            name=_text(gpu, "product_name"),
            uuid=_text(gpu, "uuid"),
            bus_id=gpu.get("id"),
            driver=_text(report, "driver_version", r"(\d+(?:\.\d+)+)"),
            memory_mib=_number(gpu, "fb_memory_usage/total"),
            memory_used_mib=_number(gpu, "fb_memory_usage/used"),
            mig=_mig(gpu),
            processes=[
                GpuProcess(
                    pid=_number(each, "pid"), name=_text(each, "process_name"), memory_mib=_number(each, "used_memory")
                )
                for each in gpu.findall("processes/process_info")
            ],
        )
        for index, gpu in enumerate(report.findall("gpu"))
    ]


def _report(text: str) -> ElementTree.Element:
    if not isinstance(text, str):
        raise FleetError(f"Expected text, not {type(text).__name__}. Of a command's result, pass stdout.")
    if len(text) > MAX_REPORT:
        raise FleetError(f"The text is over {MAX_REPORT >> 20} MiB, so it is not the output of `nvidia-smi -q -x`.")
    # Warnings may come before and after the document.
    _, opening, rest = text.partition("<nvidia_smi_log>")
    if not opening:
        raise FleetError(f"Expected the XML of `nvidia-smi -q -x`. {explain(text)}")
    body, closing, _ = rest.rpartition("</nvidia_smi_log>")
    try:
        return ElementTree.fromstring(opening + PROCESS_NAME.sub(_escaped, body) + closing)
    except (ElementTree.ParseError, UnicodeError) as error:
        raise FleetError(f"The XML of `nvidia-smi -q -x` is cut short or damaged ({error}). Run it again.") from error


def _escaped(name: re.Match[str]) -> str:
    """Any user can give a process a name that is not valid XML."""
    return html.escape("".join(filter(str.isprintable, html.unescape(name[0]))))


def _text(element: ElementTree.Element, path: str, shape: str = r"(.+)") -> str | None:
    match = re.fullmatch(shape, (element.findtext(path) or "").strip())
    return match[1] if match else None


def _number(element: ElementTree.Element, path: str) -> int | None:
    digits = _text(element, path, r"(\d{1,12})(?: MiB)?")
    return int(digits) if digits else None


def _mig(gpu: ElementTree.Element) -> bool | None:
    modes = {_text(gpu, f"mig_mode/{when}_mig") for when in ("current", "pending")}
    if "Enabled" in modes:
        return True
    return False if modes <= {"Disabled", "N/A", None} else None
