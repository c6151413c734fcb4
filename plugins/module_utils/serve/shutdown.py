"""Stop a host's server, or take it off the host. The weights stay."""

from __future__ import annotations

import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..containers.images import remove_ours
from ..errors import FleetError
from ..layout import Layout
from ..lease import guard_lease
from ..state import State, locked
from ..transfer import job
from .service import installed_services
from .starts import server_pids


def stop(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    plan = params["plan"]
    layout = Layout.of(plan)
    state = State.read(layout)
    guard_lease(plan, state.lease)
    services = installed_services(layout, state)
    pids = server_pids(layout)
    if pids and not services:
        raise FleetError(
            f"The server runs as processes {sorted(pids)}, but {layout.state} does not name it. "
            "Restore that file, or run site.yml to write it anew, and try again."
        )
    running = bool(pids) or any(service.supervisor.is_running() for service in services)
    if services and not check_mode:
        with locked(layout) as state:
            guard_lease(plan, state.lease)
            for service in installed_services(layout, state):
                service.stop()
    return {"changed": running, "diff": {"before": "running\n" if running else "stopped\n", "after": "stopped\n"}}


def uninstall(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    layout = Layout.of(params["plan"])
    stop(params, check_mode)
    transfers = [f"transfer, process {pid}" for pid in job.stop_all(str(layout.home), check_mode)]
    services = installed_services(layout, State.read(layout))
    configs = {service.supervisor.config_path for service in services}
    removed = [path for path in (*sorted(configs), layout.home) if path.exists()]
    images = remove_ours(params["plan"], check_mode)
    if not check_mode:
        for service in services:
            service.supervisor.remove()
        if layout.home.exists():
            shutil.rmtree(layout.home)
    # Looked for only now: of several hosts that share a root and leave together, the last must see no other.
    builds = [] if any(state != layout.state for state in layout.states_of_all_hosts()) else _builds(layout)
    for build in [] if check_mode else builds:
        shutil.rmtree(build, ignore_errors=True)  # another host may be removing it too
    listing = "".join(f"{path}\n" for path in [*transfers, *removed, *images, *builds])
    return {"changed": bool(listing), "diff": {"before": listing, "after": ""}}


def _builds(layout: Layout) -> list[Path]:
    """By our form of name alone, since the root may be a directory where others keep their tools too."""
    found = [*layout.runtimes.glob("*"), *layout.tools.glob("*")]
    return sorted(path for path in found if re.fullmatch(r"[0-9a-f]{12}|\.[0-9a-f]{12}\.(damaged|scratch)", path.name))
