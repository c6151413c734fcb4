"""A stand-in for nvidia-smi: eight healthy A100-SXM4-80GB on driver 580.

`install` it in a directory on PATH. To choose faults, put `nvidia-smi.json` beside the copy,
holding any of the keys of HEALTHY. It answers `-q -x`, `-L`, `--query-gpu=... --format=csv`,
`topo -m` and `nvlink --status`.
"""

import json
import sys
import time
from html import escape
from pathlib import Path

HEALTHY = {
    "count": 8,
    "name": "NVIDIA A100-SXM4-80GB",
    "memory_mib": 81920,
    "compute_capability": "8.0",
    "driver": "580.95.05",
    "cuda": "13.0",
    "mig": [],  # indices of the GPUs with MIG on
    "mig_pending": [],  # and of those that will have it after a reset
    "processes": [],  # {"gpu": 0, "pid": 4242, "name": "python", "memory_mib": 30000}
    "unlisted_mib": 0,  # held on every GPU by processes that are not listed, as in a container
    "readings": {},  # by a GPU's index as text, any of READINGS: {"3": {"remapped_row_pending": "Yes"}}
    "nvlink": "all",  # or pairs, or none
    "links_down": [],  # indices of the GPUs that have an inactive NVLink
    "fault": None,  # hang, sentences, or a key of REFUSALS
}
READINGS = {
    "compute_mode": "Default",
    "current_ecc": "Enabled",
    "dram_uncorrectable": 0,
    "sram_uncorrectable_parity": 0,
    "remapped_row_pending": "No",
    "remapped_row_failure": "No",
    "gpu_recovery_action": "None",
}
REFUSALS = {
    "mismatch": (18, "Failed to initialize NVML: Driver/library version mismatch\nNVML library version: 580.105"),
    "no_driver": (9, "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver."),
    "no_devices": (6, "No devices were found"),
    "off_the_bus": (15, "Unable to determine the device handle for GPU3: 0000:40:00.0: Unknown Error"),
    "no_permission": (4, "Failed to initialize NVML: Insufficient Permissions"),
}
RESERVED_MIB = 768


def describe(host, index):
    """One GPU, under the names that --query-gpu uses."""
    processes = [process for process in host["processes"] if process["gpu"] == index]
    used = host["unlisted_mib"] + sum(process["memory_mib"] for process in processes)
    numbers = {
        "memory.total": f"{host['memory_mib']} MiB",
        "memory.reserved": f"{RESERVED_MIB} MiB",
        "memory.used": f"{used} MiB",
        "memory.free": f"{host['memory_mib'] - RESERVED_MIB - used} MiB",
        "compute_cap": host["compute_capability"],
    }
    readings = {**READINGS, "product_name": host["name"], **host["readings"].get(str(index), {})}
    if host["fault"] == "sentences":
        readings.update(dict.fromkeys(READINGS, "Unknown Error"))
        numbers = dict.fromkeys(numbers, "[Insufficient Permissions]")
    return {
        "index": str(index),
        "name": readings["product_name"],
        "uuid": f"GPU-a100a100-0000-4000-8000-{index:012x}",
        "pci.bus_id": f"00000000:{0x10 * (index + 1):02X}:00.0",
        "driver_version": host["driver"],
        "mig.mode.current": "Enabled" if index in host["mig"] else "Disabled",
        "mig.mode.pending": "Enabled" if index in host["mig"] + host["mig_pending"] else "Disabled",
        "processes": processes,
        "readings": readings,
        **numbers,
    }


def elements(pairs, depth=1):
    """Lines of XML from (tag, text or more pairs)."""
    indent = "\t" * depth
    for tag, content in pairs:
        if isinstance(content, list):
            yield from (f"{indent}<{tag}>", *elements(content, depth + 1), f"{indent}</{tag.split()[0]}>")
        else:
            yield f"{indent}<{tag}>{escape(str(content), quote=False)}</{tag}>"


def gpu_element(gpu):
    def memory(total):
        others = [(part, gpu[f"memory.{part}"].strip("[]")) for part in ("reserved", "used", "free")]
        return "fb_memory_usage", [("total", total.strip("[]")), *others]

    def read(*tags):
        return [(tag, gpu["readings"][tag]) for tag in tags]

    slices = [("mig_device", [("index", 0), memory("9728 MiB")])] if gpu["mig.mode.current"] == "Enabled" else "None"
    processes = [
        [
            ("pid", each["pid"]),
            ("type", "C"),
            ("process_name", each["name"]),
            ("used_memory", f"{each['memory_mib']} MiB"),
        ]
        for each in gpu["processes"]
    ]
    return f'gpu id="{gpu["pci.bus_id"]}"', [
        ("product_name", gpu["name"]),
        ("mig_mode", [("current_mig", gpu["mig.mode.current"]), ("pending_mig", gpu["mig.mode.pending"])]),
        ("mig_devices", slices),
        ("uuid", gpu["uuid"]),
        ("minor_number", gpu["index"]),
        memory(gpu["memory.total"]),
        *read("compute_mode", "gpu_recovery_action"),
        ("ecc_mode", read("current_ecc")),
        ("ecc_errors", [("volatile", read("sram_uncorrectable_parity", "dram_uncorrectable"))]),
        ("remapped_rows", read("remapped_row_pending", "remapped_row_failure")),
        ("processes", [("process_info", process) for process in processes]),
    ]


def report(**changes):
    """The text of `nvidia-smi -q -x`."""
    host = {**HEALTHY, **changes}
    head = [("driver_version", host["driver"]), ("cuda_version", host["cuda"]), ("attached_gpus", host["count"])]
    gpus = [gpu_element(describe(host, index)) for index in range(host["count"])]
    prologue = ['<?xml version="1.0" ?>', '<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v13.dtd">']
    return "\n".join([*prologue, *elements([("nvidia_smi_log", head + gpus)], depth=0)])


def topology(host):
    def path(first, second):
        if first == second:
            return " X "
        if host["nvlink"] == "all" or (host["nvlink"] == "pairs" and first // 2 == second // 2):
            return "NV12"
        return "PXB" if first // 4 == second // 4 else "SYS"

    gpus = range(host["count"])
    head = "\t\x1b[4m" + "\t".join([*(f"GPU{index}" for index in gpus), "NIC0", "CPU Affinity"]) + "\x1b[0m"
    rows = ["\t".join([f"GPU{row}", *(path(row, column) for column in gpus), "SYS", "0-63"]) for row in gpus]
    return "\n".join([head, *rows, "\t".join(["NIC0", *("SYS" for _gpu in gpus), " X "])])


def link_status(host, gpus):
    for index, gpu in enumerate(gpus):
        yield f"GPU {index}: {gpu['name']} (UUID: {gpu['uuid']})"
        for link in range(12):
            down = host["nvlink"] == "none" or (link == 5 and index in host["links_down"])
            yield f"\t Link {link}: {'<inactive>' if down else '25 GB/s'}"


def answer(host, arguments):
    """The exit status and the output."""
    if host["fault"] in REFUSALS:
        return REFUSALS[host["fault"]]
    if sorted(arguments) == ["-q", "-x"]:
        return 0, report(**host)
    gpus = [describe(host, index) for index in range(host["count"])]
    if arguments in ([], ["-L"]):
        return 0, "\n".join(f"GPU {gpu['index']}: {gpu['name']} (UUID: {gpu['uuid']})" for gpu in gpus)
    if arguments == ["topo", "-m"]:
        return 0, topology(host)
    if arguments == ["nvlink", "--status"]:
        return 0, "\n".join(link_status(host, gpus))
    options = {name: value.split(",") for name, _sign, value in (word.partition("=") for word in arguments)}
    if set(options) != {"--query-gpu", "--format"}:
        return 2, "Invalid combination of input arguments."
    fields, style = options["--query-gpu"], options["--format"]
    for field in fields:
        if field not in describe(host, 0):
            return 2, f'Field "{field}" is not a valid field to query.'
    rows = [] if "noheader" in style else [fields]
    text = "\n".join(", ".join(row) for row in rows + [[gpu[field] for field in fields] for gpu in gpus])
    return 0, text.replace(" MiB", "") if "nounits" in style else text


def install(directory, python=f"{sys.executable} -S"):
    program = directory / "nvidia-smi"
    directory.mkdir(parents=True, exist_ok=True)
    program.write_text(f"#!{python}\n{Path(__file__).read_text()}")
    program.chmod(0o755)


def main():
    settings = Path(sys.argv[0]).with_name("nvidia-smi.json")
    host = {**HEALTHY, **(json.loads(settings.read_text()) if settings.exists() else {})}
    if set(host) != set(HEALTHY) or host["fault"] not in (None, "hang", "sentences", *REFUSALS):
        sys.exit(f"{settings} holds an unknown key or fault")
    if host["fault"] == "hang":
        time.sleep(600)
    status, text = answer(host, sys.argv[1:])
    print(text)
    sys.exit(status)


if __name__ == "__main__":
    main()
