"""Move a host between deployments: put one on trial, then promote it or go back."""

from __future__ import annotations

import shlex
import time
from collections.abc import Mapping
from typing import Any

from ..errors import FleetError
from ..layout import Layout
from ..lease import holds, new_lease, refuse_if_leased
from ..state import Deployment, State, fingerprint, locked
from . import keys
from .deployment import describe
from .service import Service, installed_services, read_or_none
from .starts import Start

Plan = Mapping[str, Any]
Result = dict[str, Any]

LEASE_MARGIN_S = 1800  # for stopping the old server, and for the checks


def start(params: Mapping[str, Any], check_mode: bool) -> Result:
    plan, runtime, weights = params["plan"], params["runtime"], params["weights"]
    layout, key = Layout.of(plan), (params["api_key"] or "").strip()
    if not (runtime["present"] and weights["present"] and params["tools"]["present"]):
        if not check_mode:
            raise FleetError("The runtime or the weights are not staged. Run glm_fleet.ampere.stage first.")
        return {**_outcome(layout, restart=True), "msg": "Start a new release, once it is staged."}
    key_file = keys.path_for(layout, key) if key else None
    service = Service(layout, describe(plan, runtime, weights, params["tools"], key_file))
    result = _compare(plan, State.read(layout), service)
    if check_mode or not result["changed"]:
        return result
    with locked(layout) as state:
        result = _compare(plan, state, service)
        if key_file:
            keys.store(key_file, key)
        running = installed_services(layout, state)
        state.begin_trial(service.deployment, new_lease(plan["run"], plan["verify"]["timeout"] + LEASE_MARGIN_S))
        state.write(layout)
        if result["restart"]:
            _clear_the_way(running, service)
        service.install()
        if result["restart"]:
            service.start()
    return result


def promote(params: Mapping[str, Any], check_mode: bool) -> Result:
    plan = params["plan"]
    if check_mode:
        return {"changed": False}
    layout = Layout.of(plan)
    with locked(layout) as state:
        if state.trial is None or not holds(plan["run"], state.lease):
            raise FleetError("Another run took this host over during the checks, so this run promotes nothing.")
        if state.active is not state.trial:
            raise FleetError("The host rebooted during the trial, so the checks met another release. Run again.")
        state.promote_trial()
        state.write(layout)
        keys.forget_unused(layout, state)
    return {"changed": True}


def revert(params: Mapping[str, Any], check_mode: bool) -> Result:
    """Drop this run's trial. `restart` says whether the current release was started in its place."""
    plan = params["plan"]
    layout = Layout.of(plan)
    if check_mode or not holds(plan["run"], State.read(layout).lease):
        return {"changed": False, "restart": False, "msg": "The server was left as it was."}
    with locked(layout) as state:
        assert state.trial
        trial, current = Service(layout, state.trial), state.current
        same_server = current is not None and fingerprint(current) == fingerprint(state.trial)
        if current is None:
            trial.stop()
            trial.supervisor.remove()
        elif not same_server:
            _clear_the_way(installed_services(layout, state), Service(layout, current))
        state.reject_trial(params["cause"], time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()))
        state.write(layout)
        keys.forget_unused(layout, state)
        if current is None:
            return {"changed": True, "restart": False, "msg": "It was stopped. This host has no earlier release."}
        if same_server:
            return {"changed": True, "restart": False, "msg": "It is the current release, so it was left in place."}
        Service(layout, current).install()
        Service(layout, current).start()
    return {"changed": True, "restart": True, "msg": f"The host went back to release {current['release']['id']}."}


def guard_lease(plan: Plan, state: State) -> None:
    if not plan["release"]["take_over"]:
        refuse_if_leased(plan["run"], state.lease)


def _compare(plan: Plan, state: State, service: Service) -> Result:
    guard_lease(plan, state)
    wanted, config = service.deployment, service.supervisor.config_path
    if all(old.supervisor.config_path != config for old in installed_services(service.layout, state)):
        service.supervisor.refuse_if_taken()
    release_id = wanted["release"]["id"]
    reason = "vllm_serve_restart is set" if plan["serve"]["restart"] else service.restart_reason()
    settled = wanted == state.current and not state.trial and not state.has_failed(release_id)
    result: Result = {**_outcome(service.layout, restart=bool(reason)), "release": release_id}
    if reason:
        result["msg"] = f"{'Restart' if state.active else 'Start'} with release {release_id}: {reason}."
    elif settled and service.is_installed():
        return {**result, "changed": False, "msg": f"Release {release_id} is serving."}
    else:
        result["msg"] = f"Verify release {release_id} anew, with no restart."
    result["diff"] = [
        _diff("server", _as_text(state.active), _as_text(wanted)),
        _diff(str(config), read_or_none(config) or "", service.supervisor.config_text()),
    ]
    return result


def _outcome(layout: Layout, restart: bool) -> Result:
    last = Start.read(layout)
    if last:
        running = last.running
    else:
        # A record that we cannot read must not pass for a stopped server: all such hosts would restart at once.
        running = any(old.supervisor.is_running() for old in installed_services(layout, State.read(layout)))
    return {"changed": True, "restart": restart, "interrupts": restart and running}


def _clear_the_way(running: list[Service], service: Service) -> None:
    """Stop whatever may be running, and retire a supervisor that the next deployment does not use."""
    for old in [*running, service]:
        old.stop()
        if old.supervisor.config_path != service.supervisor.config_path:
            old.supervisor.remove()


def _diff(name: str, before: str, after: str) -> dict[str, str]:
    return {"before_header": name, "after_header": name, "before": before, "after": after}


def _as_text(deployment: Deployment | None) -> str:
    """The server's command and environment, an option a line."""
    if deployment is None:
        return ""
    launch = deployment["launch"]
    server = launch["steps"][-1]
    lines = [f"# release {deployment['release']['id']}, key file {launch['key_file']}"]
    lines += [f"{name}={shlex.quote(value)}" for name, value in sorted(server["environment"].items())]
    return "\n".join([*lines, shlex.join(server["argv"]).replace(" --", "\n  --"), ""])
