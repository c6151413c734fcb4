"""What a host's disk holds before its first boot: the settings that its administrator would have made."""

from __future__ import annotations

import json
import runpy
import shutil
from pathlib import Path

from . import mirrors
from .images import LOGIN, python_version
from .inventory import Spec
from .network import HUB_URL, Lab
from .system import CHECKOUT, write

STANDINS = CHECKOUT / "tests/standins"
GUEST = Path(__file__).with_name("guest")

ENVIRONMENT = {
    "HF_ENDPOINT": HUB_URL,
    "UV_FIND_LINKS": "/srv/wheels",
    "UV_OFFLINE": "1",
    "UV_CACHE_DIR": f"/{mirrors.UV_CACHE}",
}
SSHD = """\
HostKey /etc/ssh/lab_host_key
AuthorizedKeysFile /etc/ssh/lab_authorized_keys
# Logs every command, which is how round trips are counted.
LogLevel VERBOSE
"""


def install(disk: Path, image: Path, lab: Lab, spec: Spec, hosts_file: str) -> None:
    write(disk / "etc/hostname", f"{spec.name}\n")
    write(disk / "etc/hosts", hosts_file)
    write(disk / "etc/environment", "".join(f"{name}={value}\n" for name, value in ENVIRONMENT.items()))
    write(disk / "etc/pip.conf", "[global]\nno-index = true\nfind-links = /srv/wheels\n")
    write(disk / "etc/apt/sources.list", "deb [trusted=yes] file:/srv/apt ./\n")
    write(disk / "etc/ssh/sshd_config.d/lab.conf", SSHD)
    _copy(lab.host_key, disk / "etc/ssh/lab_host_key", 0o600)
    _copy(lab.key.with_suffix(".pub"), disk / "etc/ssh/lab_authorized_keys")
    if spec.sudo:
        write(disk / "etc/sudoers.d/lab", f"Defaults env_file=/etc/environment\n{LOGIN} ALL=(ALL) NOPASSWD:ALL\n")
    if spec.linger:
        write(disk / "var/lib/systemd/linger" / LOGIN, "")
    if spec.gpus is not None:
        runpy.run_path(str(STANDINS / "nvidia_smi.py"))["install"](disk / "usr/bin", "/usr/bin/env python3")
        write(disk / "usr/bin/nvidia-smi.json", json.dumps(spec.gpus))
    if spec.standin_server:
        _install_standin_server(disk, f"python{python_version(image)}")


def _install_standin_server(disk: Path, python: str) -> None:
    library = disk / "usr/local/lib/standins"
    for package in ("vllm", "vllm/entrypoints", "vllm/entrypoints/cli", "vllm_ampere"):
        write(library / package / "__init__.py", "")
    _copy(STANDINS / "vllm_server.py", library / "vllm/entrypoints/cli/main.py")
    _copy(GUEST / "selftest.py", library / "vllm_ampere/__main__.py")
    _copy(GUEST / "sitecustomize.py", disk / "etc" / python / "sitecustomize.py")


def _copy(source: Path, target: Path, mode: int = 0o644) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
    target.chmod(mode)
