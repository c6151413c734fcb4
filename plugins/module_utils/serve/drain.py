"""Take a host out of service, and let its requests end, before its server is stopped."""

from __future__ import annotations

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..layout import Layout
from ..lease import guard_lease, holds, new_lease
from ..metrics import in_flight
from ..state import Deployment, State, health_port, locked
from ..verify.client import Client, NoAnswer
from .service import installed_services
from .starts import Start

POLL_S = 0.5
GATEWAY_NOTICE_S = 5
# A scraper can hold a connection open for ever, and a request that was just accepted is not yet in the gauges.
IDLE_S = 10
ESTABLISHED = "01"
TABLES = (Path("/proc/net/tcp"), Path("/proc/net/tcp6"))


def drain(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    plan = params["plan"]
    layout, timeout_s = Layout.of(plan), plan["serve"]["drain_timeout"]
    if check_mode:
        return {"changed": True}
    with locked(layout) as state:
        guard_lease(plan, state.lease)
        state.lease = new_lease(plan, draining=True)
        state.write(layout)
    if state.active is None or state.active["launch"].get("follows"):
        return {"changed": True}
    if health_port(state.active):
        time.sleep(GATEWAY_NOTICE_S)
    start = Start.read(layout)
    if _wait_until_idle(state.active, start.node if start else None, timeout_s):
        return {"changed": True}
    cut = f"Requests still ran after {timeout_s} s, and are cut. Raise vllm_serve_drain_timeout to wait longer."
    return {"changed": True, "warnings": [f"{plan['host']['name']}: {cut}"]}


def withdraw(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Stop a server that this run has drained. A replica's hosts all stop before any starts, lest old meet new."""
    layout = Layout.of(params["plan"])
    if check_mode or not holds(params["plan"]["run"], State.read(layout).lease):
        return {"changed": False}
    with locked(layout) as state:
        for service in installed_services(layout, state):
            service.stop()
    return {"changed": True}


def connections(table: str, port: int) -> int:
    """How many clients are connected to a port, by the text of /proc/net/tcp."""
    rows = (line.split() for line in table.splitlines())
    return sum(len(row) > 3 and row[1].endswith(f":{port:04X}") and row[3] == ESTABLISHED for row in rows)


def _wait_until_idle(deployment: Deployment, node: str | None, timeout_s: int) -> bool:
    client, began = Client(deployment, node), time.monotonic()
    last_busy = began
    # Another node's connections cannot be seen from here.
    while node or any(connections(table.read_text(), client.port) for table in TABLES if table.exists()):
        now = time.monotonic()
        if _has_requests(client):
            last_busy = now
        if now - last_busy > IDLE_S:
            break
        if now - began > timeout_s:
            return False
        time.sleep(POLL_S)
    return True


def _has_requests(client: Client) -> bool:
    try:
        # With its statistics off the server does not say, and the connections alone tell.
        return in_flight(client.metrics()) != 0
    except NoAnswer:
        return client.is_healthy()  # a server that has not started, or has died, finishes nothing
