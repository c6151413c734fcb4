"""Each host's verdict, from what the playbook diagnose has registered for it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any


def verdicts(hosts: Iterable[str], hostvars: Mapping[str, Mapping[str, Any]]) -> dict[str, str]:
    return {host: _verdict(hostvars[host]) for host in hosts}


def _verdict(its: Mapping[str, Any]) -> str:
    last = its["_vllm_located"] if its["_vllm_examined"].get("skipped") else its["_vllm_examined"]
    trouble = "Unreachable." if last.get("unreachable") else "Not examined."
    return str(last.get("verdict", f"{trouble} {last.get('msg', '')}"))
