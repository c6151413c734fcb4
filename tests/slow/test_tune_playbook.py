"""The playbook tune under a real supervisord and the real launcher, with stand-ins for the GPUs and for vLLM."""

import copy
import json
import os
import signal
import socket
import subprocess
import sys

import pytest
from ansible_collections.glm_fleet.ampere.plugins.module_utils.host import maintenance
from ansible_collections.glm_fleet.ampere.plugins.module_utils.host.client import Client
from ansible_collections.glm_fleet.ampere.plugins.module_utils.host.state import State
from ansible_collections.glm_fleet.ampere.plugins.module_utils.serve.deployment import describe
from ansible_collections.glm_fleet.ampere.plugins.module_utils.serve.report import is_in_service

from tests.integration.rollout.fleet import Fleet
from tests.integration.rollout.test_replica import WITHOUT_RAY
from tests.playbooks import CHECKOUT
from tests.standins import nvidia_smi
from tests.support import free_port, wait_for

pytestmark = pytest.mark.playbook


def faulty(fault):
    """It has the largest cache, and so would win."""
    return {"vllm_serve_preset": "long_context", "vllm_serve_environment": {"STANDIN_FAULT": fault}}


@pytest.fixture
def fleet_of(tmp_path, monkeypatch):
    """Each host comes with a `Host`, which sets it up far sooner than a playbook would."""
    nvidia_smi.install(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    hosts = []

    def make(names, **shared):
        fleet = Fleet(tmp_path, names, **shared)
        weights = fleet.machine.weights
        (weights / "config.json").write_text('{"num_hidden_layers": 1, "num_nextn_predict_layers": 1}')
        (weights / "model.safetensors.index.json").write_text('{"weight_map": {"model.layers.1.weight": "absent"}}')
        fleet.machine.python.write_text(WITHOUT_RAY + fleet.machine.python.read_text())
        inventory = json.loads((tmp_path / "hosts.json").read_text())["vllm_hosts"]["hosts"]
        for layout in fleet.layouts:
            hosts.append(host := copy.copy(fleet.machine))
            host.layout, host.variables = layout, {**host.variables, **inventory[layout.host], **shared}
        return fleet, hosts

    yield make
    for host in hosts:
        host.variables.pop("vllm_serve_replica", None)
        host.uninstall()


def arguments(fleet, **variables):
    given = {
        "gpu_preflight_waive": ["shared_memory", "disk", "ram", "compiler", "capacity"],
        "model_weights_repo": "org/glm",
        "vllm_release_root": str(fleet.machine.root),
        "vllm_serve_kv_offload_gib": 0,
        "vllm_serve_options": {"max_num_seqs": 1},
        "vllm_tune_aim": "capacity",
        "vllm_tune_concurrency": [1, 2],
        "vllm_tune_directory": str(fleet.folder / "reports"),
        "vllm_tune_port": free_port(),
        "vllm_tune_rounds": 1,
        "vllm_verify_checks": {"sharded_context": None},
        **variables,
    }
    return ["playbooks/tune.yml", "-e", json.dumps(given)]


def results(fleet):
    report = json.loads(max((fleet.folder / "reports").glob("*.json")).read_text())
    return report["best"], {one["name"]: one["result"] for one in report["candidates"]}


def states(fleet):
    return [State.read(layout).as_dict() for layout in fleet.layouts]


def kill_during_a_candidate(fleet, layout):
    command = [sys.executable, "-m", "ansible", "playbook", "-i", fleet.folder / "hosts.json"]
    candidates = {"stuck": {"vllm_serve_environment": {"STANDIN_TOKEN_SECONDS": "100"}}}
    run = subprocess.Popen(
        [*command, *arguments(fleet, vllm_tune_candidates=candidates)],
        cwd=CHECKOUT,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        wait_for(lambda: State.read(layout).maintenance)
        wait_for(lambda: (trial := State.read(layout).trial) and Client(trial).is_healthy())
    finally:
        os.killpg(run.pid, signal.SIGKILL)
        run.wait()


def test_a_killed_run_lets_no_client_in_and_the_next_one_reports_and_puts_the_host_back(fleet_of):
    fleet, (host,) = fleet_of("a")
    for seqs in (3, 2):  # so that there is a release to roll back to
        host.serve(vllm_serve_options={"max_num_seqs": seqs})
    before, started = states(fleet), fleet.starts()

    done = fleet.run(*arguments(fleet), "--check")
    assert done.returncode == 0, done.output[-3000:]
    assert "fast_1_draft preset fast, mtp_tokens 1" in done.output and "takes about" in done.output
    assert (states(fleet), fleet.starts(), (fleet.folder / "reports").exists()) == (before, started, False)

    done = fleet.run(*arguments(fleet, gpu_preflight_gpu_memory_gib=200))
    assert done.returncode != 0 and "gpu_memory" in done.output
    assert (states(fleet), fleet.starts(), is_in_service(host.layout)) == (before, started, True)

    kill_during_a_candidate(fleet, host.layout)
    assert host.last_start.running and not is_in_service(host.layout)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", host.variables["vllm_serve_port"]))

    sharded = {"vllm_serve_mtp_tokens": 2, "vllm_serve_options": {"dcp": 2}}
    candidates = {"wrong": faulty("wrong"), "dead": faulty("crash"), "sharded": sharded}
    done = fleet.run(*arguments(fleet, vllm_tune_candidates=candidates))
    assert done.returncode == 0, done.output[-3000:]
    assert results(fleet) == (
        "sharded",
        {"sharded": "measured", "inventory": "measured", "wrong": "answers wrongly", "dead": "does not start"},
    )
    assert "50% 282,624 32,768" in done.output
    assert "vllm_serve_mtp_tokens: 2 vllm_serve_options: max_num_seqs: 1 decode_context_parallel" in done.output
    assert (states(fleet), is_in_service(host.layout)) == (before, True)


def test_a_replica_of_two_hosts_that_was_drained_stays_so(fleet_of):
    fleet, hosts = fleet_of("ab", vllm_serve_replica="pair", vllm_serve_interface="lo")
    for host in hosts:
        params = host.params(members=["a", "b"])
        served = describe(params["plan"], params["runtime"], params["weights"], params["tools"], None)
        State(current=served).write(host.layout)
        maintenance.write(host.layout, {"reason": "a fan", "since": "today", "by": "a test", "source": "drain"})
    before = states(fleet)

    candidates = {name: {"vllm_serve_environment": {"STANDIN_FAULT": name}} for name in ("wrong", "die-on-load")}
    done = fleet.run(*arguments(fleet, vllm_tune_candidates=candidates))
    assert done.returncode == 0, done.output[-3000:]
    assert results(fleet) == (
        "inventory",
        {"inventory": "measured", "wrong": "answers wrongly", "die-on-load": "fails under load"},
    )
    assert (states(fleet), fleet.machine.processes()) == (before, {})
