"""The server as a systemd unit, of the system or of an ordinary user."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..errors import FleetError
from .launcher import DO_NOT_RESTART
from .supervisor import Supervisor

UNIT = """\
# {marker}
[Unit]
Description=vLLM server
{placement}
# The launcher counts restarts itself.
StartLimitIntervalSec=0

[Service]
ExecStart={command}
{account}SyslogIdentifier={name}
Restart=always
RestartSec=5
RestartPreventExitStatus={do_not_restart}
KillMode=mixed
TimeoutStopSec={stop_timeout}

[Install]
WantedBy={target}
"""
AFTER_BOOT = """\
Wants=network-online.target
After=network-online.target remote-fs.target nvidia-persistenced.service nvidia-fabricmanager.service"""
AFTER_ENGINE = "\nAfter=docker.service nvidia-cdi-refresh.service"


def quoted(word: str) -> str:
    """One word of a command line, with nothing left for systemd to expand."""
    for special, escaped in (("\\", "\\\\"), ('"', '\\"'), ("%", "%%"), ("$", "$$")):
        word = word.replace(special, escaped)
    return f'"{word}"'


class Systemd(Supervisor):
    @classmethod
    def own_settings(cls, plan: Mapping[str, Any], tools: Mapping[str, Any]) -> dict[str, Any]:
        host = plan["host"]
        if host["systemd"] == "system":
            return {"scope": "system", "directory": "/etc/systemd/system"}
        return {"scope": "user", "directory": f"{host['home']}/.config/systemd/user", "hostname": host["hostname"]}

    @property
    def of_user(self) -> bool:
        return bool(self.settings["scope"] == "user")

    @property
    def unit(self) -> str:
        # A home directory, and so a user's units, may be shared by many hosts.
        suffix = f"-{self.layout.host}" if self.of_user else ""
        return f"{self.settings['name']}{suffix}.service"

    @property
    def config_path(self) -> Path:
        return Path(self.settings["directory"], self.unit)

    def config_text(self) -> str:
        after = AFTER_BOOT + (AFTER_ENGINE if self.settings.get("as_root") else "")
        return UNIT.format(
            marker=self.marker,
            placement=f"ConditionHost={self.settings['hostname']}" if self.of_user else after,
            command=" ".join(quoted(word) for word in self.command),
            account="" if self.of_user else f"User={self.account}\n",
            name=self.settings["name"],
            do_not_restart=DO_NOT_RESTART,
            stop_timeout=self.stop_timeout,
            target="default.target" if self.of_user else "multi-user.target",
        )

    def refuse_if_taken(self) -> None:
        existing = Path(self._property("FragmentPath") or self.config_path)
        if existing.exists() and f"# {self.marker}\n" not in existing.read_text(errors="replace"):
            raise FleetError(
                f"{existing} exists and does not belong to {self.layout.home}. "
                "Remove that service, or choose another name with vllm_serve_name."
            )

    def is_running(self) -> bool:
        return self._property("ActiveState") == "active"

    def is_enabled(self) -> bool:
        return self._property("UnitFileState") == "enabled"

    def enable(self) -> None:
        self._systemctl("enable", "--no-reload", self.unit)
        # A reload can take the GPUs from other people's containers, so only when systemd asks for one.
        if self._property("NeedDaemonReload") == "yes" or self._property("LoadState") != "loaded":
            self._systemctl("daemon-reload")

    def start(self) -> None:
        self._systemctl("start", self.unit)

    def stop(self) -> None:
        if self._property("ActiveState") not in ("inactive", "failed"):
            self._systemctl("stop", self.unit)

    def remove(self) -> None:
        if self._property("ActiveState") == "failed":
            self._systemctl("reset-failed", self.unit)
        if self.config_path.exists():
            self._systemctl("disable", "--no-reload", self.unit)
            self.config_path.unlink()

    def recent_log(self, lines: int = 50) -> str:
        return self._call("journalctl", "--unit", self.unit, f"--lines={lines}", "--output=cat", "--no-pager").stdout

    def _property(self, name: str) -> str:
        return self._systemctl("show", "--value", f"--property={name}", self.unit).strip()

    def _systemctl(self, *arguments: str) -> str:
        done = self._call("systemctl", *arguments)
        if done.returncode:
            raise FleetError(f"`{' '.join(done.args)}` failed: {done.stderr.strip()}")
        return done.stdout

    def _call(self, program: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        scope = ["--user"] if self.of_user else []
        # sudo and su do not say where the user's manager listens.
        environment = {**os.environ, "XDG_RUNTIME_DIR": f"/run/user/{os.geteuid()}"}
        return subprocess.run(
            [program, *scope, *arguments], env=environment, capture_output=True, errors="replace", check=False
        )
