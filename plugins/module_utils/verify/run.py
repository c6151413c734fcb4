"""Prove that the server which should be running is running, and answers correctly."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping
from typing import Any

from ..diagnosis.log import explain, known_causes
from ..errors import FleetError
from ..layout import Layout
from ..preflight import xids
from ..serve.starts import REFUSED, Start
from ..serve.supervised import watch_of
from ..serve.supervisors import supervisor_of
from ..slurm.queue import Refusal, is_running
from ..state import Deployment, State, fingerprint
from .checks import KINDS, WrongAnswer
from .client import READY, Client, NoAnswer
from .report import as_text, describe_server

POLL_S = 0.5
JOB_POLL_S = 5  # each look is a question to Slurm's controller
HEALTH_PORT_WAIT_S = 10
LAST_WORDS_S = 3  # a dying server drops its connections before it has logged why


class JobEnded(FleetError):
    """Slurm ended the job, which says nothing about the release."""


class Watch:
    """One start of the server. Another that follows it must not hide that this one died."""

    def __init__(self, layout: Layout, deployment: Deployment) -> None:
        start = Start.read(layout)
        if start is None or start.fingerprint != fingerprint(deployment):
            raise FleetError(f"Release {deployment['release']['id']} has not been started. Run site.yml.")
        self.layout, self.start = layout, start

    @property
    def log(self) -> str:
        return self.start.log_text(self.layout)

    @property
    def evidence(self) -> str:
        """A failing GPU shows in vLLM's log only as a time-out, so the kernel's word goes with it."""
        reports = None if self.start.job else xids.recent(self.start.began)
        return "\n".join([self.log, *(xid.line for xid in reports or [])])

    def failure(self, what: str) -> FleetError:
        return FleetError(f"{what} {explain(self.evidence)} The log is {self.start.log_path(self.layout)}.")

    def raise_if_ended(self) -> None:
        now = Start.read(self.layout)
        try:
            runs = now is not None and now.log == self.start.log and now.running
        except Refusal:
            return  # Slurm's controller is away, and its jobs go on
        if not runs:
            if (job := self.start.job) and now and now.outcome in (None, "stopped") and not is_running(job["id"]):
                raise JobEnded(f"Slurm's job {job['id']} ended during the checks.")
            if now and now.outcome == "stopped":
                raise FleetError("The server was stopped. Run site.yml to start it.")
            if now and now.hardware_fault:
                raise FleetError(now.hardware_fault)
            if now and now.outcome == REFUSED:
                raise FleetError(str(now.cause))
            raise self.failure("The server died.")


def verify(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    plan = params["plan"]
    layout = Layout.of(plan)
    state = State.read(layout)
    deployment = state.active
    if deployment is None:
        raise FleetError(f"Nothing is installed under {layout.home}. Run site.yml first.")
    supervisor = supervisor_of(deployment, layout)
    try:
        if not (pending := supervisor.await_launcher()):
            return _examine(params, layout, state, deployment)
    except JobEnded as error:
        if not supervisor.is_running():
            raise
        pending = f"{error} Its successor takes over."
    return {"changed": False, "pending": pending, "text": f"{pending} Nothing can be verified yet."}


def _examine(params: Mapping[str, Any], layout: Layout, state: State, deployment: Deployment) -> dict[str, Any]:
    plan = params["plan"]
    watch = Watch(layout, deployment)
    client = Client(deployment, watch.start.node)
    _wait_until_ready(watch, client, plan["verify"]["timeout"])
    acceptance = deployment["acceptance"]
    waived = {*acceptance["waive"], *plan["verify"]["waive"]}
    results = {name: "waived" for name in (*acceptance["proof"], *acceptance["checks"]) if name in waived}
    try:
        results.update(_find_proof(watch, acceptance["proof"], waived))
        client.chat("Hello", max_tokens=8 if params["full"] else 1)
        if params["full"]:
            results.update(_run_checks(watch, client, acceptance["checks"], waived))
    except NoAnswer as error:
        time.sleep(LAST_WORDS_S)
        watch.raise_if_ended()
        raise watch.failure(f"{error} If it hangs, run with `-e vllm_serve_restart=true`.") from None
    watch.raise_if_ended()
    if watch.start.can_watch and (port := watch_of(state, watch.start.fingerprint).get("health_port")):
        _wait_for_health_port(client, port)
    summary = {**describe_server(deployment, client, watch.log), "checks": results}
    return {"changed": False, "summary": summary, "text": as_text(summary)}


def _wait_until_ready(watch: Watch, client: Client, timeout_s: int) -> None:
    deadline = time.monotonic() + timeout_s
    while True:
        watch.raise_if_ended()
        if client.is_healthy():
            return
        if time.monotonic() > deadline:
            raise watch.failure(
                f"The server was not ready in {timeout_s} s. On slow storage, raise vllm_verify_timeout."
            )
        time.sleep(JOB_POLL_S if watch.start.job else POLL_S)


def _wait_for_health_port(client: Client, port: int) -> None:
    """Else the host would pass for verified, and get no client."""
    deadline = time.monotonic() + HEALTH_PORT_WAIT_S
    while client.readiness(port) not in (READY, "unverified", "draining"):
        if time.monotonic() > deadline:
            raise FleetError(
                f"The server answers, but the launcher does not on port {port}, where gateways ask. See what holds "
                f"it with `ss -ltnp sport = :{port}`, or choose another vllm_serve_health_port."
            )
        time.sleep(POLL_S)


def _find_proof(watch: Watch, proof: Mapping[str, str], waived: set[str]) -> dict[str, str]:
    log = watch.log
    for name, pattern in proof.items():
        if name not in waived and not re.search(pattern, log):
            raise FleetError(
                f"The proof {name} is missing: nothing in {watch.start.log_path(watch.layout)} matches {pattern!r}, "
                "so the server may not use the kernels that it should. Look for a plugin that failed to load, "
                f"VLLM_PLUGINS or a lowered log level. If this is intended, add {name} to vllm_verify_waive. "
                f"{known_causes(watch.evidence)}".rstrip()
            )
    return {name: "in the log" for name in proof if name not in waived}


def _run_checks(watch: Watch, client: Client, checks: Mapping[str, Any], waived: set[str]) -> dict[str, str]:
    passed, failed = {}, {}
    for name, check in checks.items():
        if name not in waived:
            try:
                passed[name] = KINDS[check["kind"]](client, check)
            except WrongAnswer as error:
                failed[name] = str(error)
    if failed:
        raise FleetError(
            "The server runs, but answers wrongly. "
            + " ".join(f"Check {name}: {cause}." for name, cause in failed.items())
            + " If an answer is in fact right, add its check's name to vllm_verify_waive."
            + f" {known_causes(watch.evidence)}".rstrip(),
            failed_checks=failed,
        )
    return passed
