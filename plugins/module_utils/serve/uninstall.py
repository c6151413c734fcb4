"""Take the server off a host. The weights stay."""

from __future__ import annotations

import shutil
from collections.abc import Mapping
from typing import Any

from ..layout import Layout
from ..state import State, locked
from .service import Service
from .switch import guard_lease


def uninstall(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    plan = params["plan"]
    layout = Layout.of(plan)
    state = State.read(layout)
    guard_lease(plan, state)
    configs = {Service(layout, one).supervisor.config_path for one in (state.current, state.trial) if one}
    doomed = [path for path in (*sorted(configs), layout.home) if path.exists()]
    if doomed and not check_mode:
        with locked(layout) as state:
            guard_lease(plan, state)
            for service in (Service(layout, one) for one in (state.trial, state.current) if one):
                service.stop()
                service.supervisor.remove()
        shutil.rmtree(layout.home)
    return {"changed": bool(doomed), "diff": {"before": "".join(f"{path}\n" for path in doomed), "after": ""}}
