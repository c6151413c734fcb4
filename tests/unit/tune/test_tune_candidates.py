"""From the role's variables to the candidates that are started."""

import json
import socket

import pytest
import yaml
from ansible_collections.glm_fleet.ampere.plugins.module_utils.errors import FleetError
from ansible_collections.glm_fleet.ampere.plugins.module_utils.host import maintenance
from ansible_collections.glm_fleet.ampere.plugins.module_utils.host.lease import new_lease
from ansible_collections.glm_fleet.ampere.plugins.module_utils.host.state import State
from ansible_collections.glm_fleet.ampere.plugins.module_utils.serve import switch
from ansible_collections.glm_fleet.ampere.plugins.module_utils.serve.deployment import describe
from ansible_collections.glm_fleet.ampere.plugins.module_utils.tune.inspection import inspect, start_seconds
from ansible_collections.glm_fleet.ampere.plugins.plugin_utils.settings import role_settings
from ansible_collections.glm_fleet.ampere.plugins.plugin_utils.tune import candidates, schedule, settings
from hypothesis import given
from hypothesis import strategies as st

from tests.playbooks import CHECKOUT
from tests.standins import nvidia_smi
from tests.support import Host, free_port

GLM = yaml.safe_load((CHECKOUT / "roles/vllm_release/files/profiles/glm-5.2-awq.yml").read_text())
MARK = {"reason": "", "since": "today", "by": "a test", "source": "drain"}
FAST = {"vllm_serve_preset": "fast"}


def prepare(replicas=None, play_hosts=("gpu-01",), **variables):
    typed = role_settings("vllm_tune", {f"vllm_tune_{name}": value for name, value in variables.items()})
    return settings.prepare(typed, replicas or {"gpu-01": ["gpu-01"]}, list(play_hosts))


class Drained:
    """A host that has served GLM, with files that stand for its weights. Nothing runs on it."""

    def __init__(self, folder):
        self.host = Host(folder)
        self.inventory = {"model_weights_repo": "org/glm", "vllm_serve_kv_offload_gib": 0}
        params = self.host.params(**self.inventory)
        runtime = {**params["runtime"], "vllm": "0.36.0"}
        current = describe(params["plan"], runtime, params["weights"], params["tools"], None)
        State(current=current).write(self.host.layout)
        maintenance.write(self.host.layout, MARK)
        self.store_weights(layers=79)

    def store_weights(self, layers):
        config = {**GLM["model"]["config"], "num_nextn_predict_layers": 1}
        (self.host.weights / "config.json").write_text(json.dumps(config))
        tensor = {"dtype": "U8", "data_offsets": [0, 5_800_000_000]}
        header = json.dumps({f"model.layers.{layer}.weight": tensor for layer in range(layers)}).encode()
        (self.host.weights / "model.safetensors").write_bytes(len(header).to_bytes(8, "little") + header)

    def plan(self, run, **variables):
        inventory = {**self.host.variables, **self.inventory, **variables}
        self.own = self.host.params(**inventory)["plan"]
        return candidates.plan_all(run, inventory, self.own, self.host.state.as_dict())

    def schedule(self, run, **variables):
        planned = self.plan({**run, "port": run["port"] or free_port()}, **variables)
        return schedule.make(
            run, self.own, planned, {"gpu-01": inspect({"plan": self.own, "candidates": planned}, True)}
        )


@pytest.fixture
def drained(tmp_path, monkeypatch):
    nvidia_smi.install(tmp_path / "bin")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    return Drained(tmp_path / "host")


def left_out(made):
    return {
        one["name"]: f"{one['result']}: {one['msg']}" for one in made["outcomes"] if one["name"] not in made["names"]
    }


def test_inputs_are_read_as_people_type_them():
    run = prepare(concurrency="32,1,1", input_tokens="8K", rounds="2", candidates=json.dumps({"a": FAST}))
    assert (run["load"]["concurrency"], run["load"]["input_tokens"], run["load"]["rounds"]) == ([1, 32], 8192, 2)
    assert run["candidates"] == {"inventory": {}, "a": FAST}


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"aim": "speed"}, "one of latency, throughput, capacity"),
        ({"concurrency": []}, "vllm_tune_concurrency is"),
        ({"concurrency": [0]}, "above 0"),
        ({"concurrency": [513]}, "at most 512"),
        ({"rounds": 1000}, "10,000 in all"),
        ({"input_tokens": "1M"}, "from 128 to 100000"),
        ({"output_tokens": "many"}, "vllm_tune_output_tokens is 'many'"),
        ({"port": 70000}, "from 1 to 65535"),
        ({"directory": "/dev/null/reports"}, "that you can write to"),
        ({"candidates": {}}, "from 1 to 32"),
        ({"candidates": {"inventory": FAST}}, "always tried"),
        ({"candidates": {"<b>": FAST}}, "has the name '<b>'"),
        ({"candidates": {"a": "fast"}}, "must be a mapping of variables"),
        ({"candidates": {"a": {"vllm_serve_prset": "fast"}}}, "Did you mean vllm_serve_preset"),
        ({"candidates": {"a": {"vllm_verify_waive": ["burst"]}}}, "may set only"),
        ({"replicas": {"a": ["a", "b"], "c": ["c"]}, "play_hosts": "bc"}, "this run has 2.*--limit a,b"),
    ],
)
def test_bad_input_is_named(variables, message):
    with pytest.raises(FleetError, match=message):
        prepare(**variables)


def test_no_client_or_gateway_can_reach_a_candidate(drained):
    drained.plan(prepare(), vllm_serve_host="0.0.0.0", vllm_serve_api_key="k3y", vllm_serve_port=8000)
    drained.own["fleet"]["has_gateway"] = True
    inventory = {**drained.inventory, "vllm_serve_host": "0.0.0.0", "vllm_serve_api_key": "k3y"}
    planned = candidates.plan_all(prepare(), inventory, drained.own, drained.host.state.as_dict())
    places = {tuple(one["plan"]["serve"][key] for key in ("host", "port", "health_port")) for one in planned}
    assert places == {("127.0.0.1", 8002, None)}
    assert "k3y" not in json.dumps(planned)


def test_a_candidates_options_are_laid_over_the_inventorys_however_those_are_written(drained):
    run = prepare(candidates={"a": {"vllm_serve_options": {"max_num_seqs": 8, "tool-call-parser": None}}})
    _baseline, own = drained.plan(run, vllm_serve_options="--max-num-seqs 4 --max-model-len 16K")
    assert own["variables"] == {
        "vllm_serve_options": {"max_num_seqs": 8, "max_model_len": "16K", "tool_call_parser": None}
    }
    options = own["plan"]["serve"]["options"]
    assert (options["max_num_seqs"], options["max_model_len"], "tool_call_parser" in options) == (8, 16384, False)


@pytest.mark.parametrize(
    ("run", "variables", "message"),
    [
        ({"candidates": {"a": {"vllm_serve_preset": "fsat"}}}, {}, "In vllm_tune_candidates.a: .* Did you mean fast"),
        ({"input_tokens": "32K"}, {}, "max_model_len is 32768"),
        ({"port": 9000}, {"vllm_serve_port": 9000}, "would listen on port 9000"),
        ({}, {"model_weights_repo": "org/other"}, "has the model org/glm, and the inventory asks for org/other"),
        ({}, {"vllm_runtime_recipe": "stock"}, "has the recipe bundled"),
        ({}, {"vllm_runtime_version": "0.36.0"}, "has the vLLM 0.24.0"),
    ],
)
def test_a_mistake_stops_the_run(drained, run, variables, message):
    if "vllm_runtime_version" in variables:
        state = drained.host.state
        state.current["release"]["runtime"]["vllm"] = "0.24.0"
        state.write(drained.host.layout)
    with pytest.raises(FleetError, match=message):
        drained.plan(prepare(**run), **variables)


def test_slurm_and_a_bare_host_are_refused(drained):
    plan = drained.host.params()["plan"]
    with pytest.raises(FleetError, match="has no release"):
        candidates.plan_all(prepare(), {}, plan, State().as_dict())
    plan["serve"]["supervisor"] = "slurm"
    with pytest.raises(FleetError, match="under Slurm"):
        candidates.plan_all(prepare(), {}, plan, drained.host.state.as_dict())


def test_a_stopped_host_is_refused_as_it_would_come_back_running(drained):
    maintenance.remove(drained.host.layout)
    with pytest.raises(FleetError, match="neither in service nor under maintenance"):
        drained.schedule(prepare(candidates={"fast": FAST}))


def test_a_candidate_that_was_left_running_does_not_make_resume_ask_for_the_gateways(drained):
    params, state = drained.host.params(policy={"despite_maintenance": True}, **drained.inventory), drained.host.state
    candidate = drained.plan(prepare())[0]["plan"]
    trial = describe(candidate, params["runtime"], params["weights"], params["tools"], None)
    state.begin_trial(trial, new_lease(candidate, draining=True))
    state.write(drained.host.layout)
    assert switch.start(params, check_mode=True)["moves"] is False


def test_a_port_that_another_holds_is_refused(drained):
    with socket.create_server(("127.0.0.1", 0)) as other, pytest.raises(FleetError, match="another vllm_tune_port"):
        drained.schedule(prepare(candidates={"fast": FAST}, port=other.getsockname()[1]))


def test_every_built_in_candidate_suits_glm_and_none_is_tried_twice(drained):
    made = drained.schedule(prepare())
    assert left_out(made) == {"recipe": "not tried: It is the same as inventory."}
    text = schedule.announcement(prepare(), made, drained.own)
    assert "preset fast, mtp_tokens 5" in text
    assert f"Trying {len(made['names'])} candidates for latency takes about 5 h " in text
    assert "vllm_verify_waive" not in text


def test_waived_checks_are_named_beforehand(drained):
    made = drained.schedule(prepare())
    drained.own["verify"]["waive"] = ["long_context"]
    text = schedule.announcement(prepare(), made, drained.own)
    assert "vllm_verify_waive turns off long_context for every candidate" in text


def test_weights_with_no_mtp_layer_leave_the_drafts_out(drained):
    drained.store_weights(layers=78)
    reasons = left_out(drained.schedule(prepare()))
    assert "no MTP layer" in reasons["fast_1_draft"]
    assert reasons["fast_no_drafts"] == "not tried: It is the same as fast."


def test_what_does_not_fit_or_needs_another_runtime_is_not_started(drained):
    own = {"fast": FAST, "huge": {"vllm_serve_options": {"max_model_len": "1M"}}, "b": {"vllm_runtime_recipe": "stock"}}
    made = drained.schedule(prepare(candidates=own))
    assert made["names"] == ["inventory", "fast"]
    assert left_out(made)["huge"].startswith("does not fit: The KV cache holds about")
    assert "another runtime" in left_out(made)["b"]


def test_one_host_that_a_candidate_does_not_fit_rules_it_out_for_the_replica(drained):
    run = prepare(candidates={"fast": FAST})
    planned = drained.plan(run)
    fits = {"weights": {"config": None}, "start_s": 60, "rejections": {}}
    inspections = {"gpu-01": fits, "b": {**fits, "rejections": {"fast": {"result": "does not fit", "msg": "No RAM."}}}}
    with pytest.raises(FleetError, match=r"(?s)nothing to compare.*fast: No RAM"):
        schedule.make(run, drained.own, planned, inspections)


@given(st.integers(0, 86399), st.integers(0, 20000))
def test_a_start_is_timed_by_its_log_across_midnight_too(began, took):
    def line(second):
        return f"(API pid=1) INFO 12-31 {second // 3600 % 24:02}:{second // 60 % 60:02}:{second % 60:02} [a.py:1] x\n"

    loading = line(began) + line(began + took)
    assert start_seconds(f"{loading}INFO:     Application startup complete.\n{line(began + took + 99)}") == took
    assert start_seconds(loading) is None


def test_a_real_start_is_timed():
    assert start_seconds((CHECKOUT / "tests/unit/diagnosis/h100/healthy.log").read_text()) == 35
