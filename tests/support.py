"""Plans and hosts for the tests of planning, serving and verifying."""

import os
import socket
import sys
import time

from ansible_collections.glm_fleet.ampere.plugins.module_utils.layout import Layout
from ansible_collections.glm_fleet.ampere.plugins.module_utils.lease import identify_run
from ansible_collections.glm_fleet.ampere.plugins.module_utils.plan.host import survey
from ansible_collections.glm_fleet.ampere.plugins.module_utils.plan.replicas import membership
from ansible_collections.glm_fleet.ampere.plugins.module_utils.plan.settle import settle
from ansible_collections.glm_fleet.ampere.plugins.module_utils.serve import shutdown, switch
from ansible_collections.glm_fleet.ampere.plugins.module_utils.serve.starts import Start
from ansible_collections.glm_fleet.ampere.plugins.module_utils.state import State
from ansible_collections.glm_fleet.ampere.plugins.module_utils.verify.run import verify
from ansible_collections.glm_fleet.ampere.plugins.plugin_utils.settings import merged_settings

from tests.playbooks import CHECKOUT

STANDINS = CHECKOUT / "tests/standins"


def make_plan(root, name="gpu-01", pid=None, members=None, **variables):
    """What the action plugin does, less the trip to the host."""
    login = "root" if os.geteuid() == 0 else None
    found = survey({"name": name, "root": str(root), "user": login}, False)
    replica = {"replica": membership(name, variables["vllm_serve_replica"], members)} if members else {}
    plan = settle({**merged_settings(variables), **replica}, found, variables.get("vllm_serve_api_key"))
    return {**plan, "run": identify_run(pid or os.getpid(), found["state"]["lease"])}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


class Host:
    """The GLM profile under a real supervisord and the real launcher, with the stand-in for vLLM."""

    def __init__(self, folder):
        self.root = folder / "a root; with 100% $HOME and 'quotes'"
        self.layout = Layout(self.root, "gpu-01")
        self.python = folder / "python"
        self.python.write_text(
            "#!/bin/sh\n"
            '[ "$3" = selftest ] && echo "selftest says ${SELFTEST_STATUS:=0}" && exit "$SELFTEST_STATUS"\n'
            f'exec "{sys.executable}" "{STANDINS}/vllm_server.py" "$@"\n'
        )
        self.python.chmod(0o755)
        self.weights = folder / "weights"
        self.weights.mkdir()
        self.config = {"attention_heads": 64, "has_remote_code": False, "has_mtp_layer": False}
        self.variables = {"vllm_serve_supervisor": "supervisord", "vllm_serve_port": free_port()}

    def params(self, fault=None, orders=None, **variables):
        if fault:
            variables["vllm_serve_environment"] = {"STANDIN_FAULT": fault}
        runtime = {"id": "r1", "kind": "venv", "recipe": "bundled", "python": str(self.python), "present": True}
        weights = {"repo": "org/glm", "ref": "main", "revision": "a" * 40, "path": str(self.weights), "present": True}
        return {
            "plan": make_plan(self.root, **{**self.variables, **variables}),
            "runtime": {**runtime, "selftest": ["-m", "vllm_ampere", "selftest"]},
            "weights": {**weights, "config": self.config},
            "tools": {"python": sys.executable, "present": True},
            "api_key": variables.get("vllm_serve_api_key"),
            "orders": orders,
            "full": True,
            "cause": "a cause",
        }

    def start(self, check_mode=False, **variables):
        return switch.start(self.params(**variables), check_mode)

    def verify(self, **variables):
        return verify(self.params(**variables), False)["summary"]

    def revert(self):
        return switch.revert(self.params(), False)

    def serve(self, **variables):
        result = self.start(**variables)
        summary = self.verify(**variables)
        if result["changed"]:
            switch.promote(self.params(**variables), False)
        return {**result, **summary}

    def uninstall(self, check_mode=False):
        return shutdown.uninstall(self.params(vllm_release_take_over=True), check_mode)

    @property
    def state(self):
        return State.read(self.layout)

    @property
    def last_start(self):
        return Start.read(self.layout)
