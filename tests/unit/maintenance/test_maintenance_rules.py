"""Who is left out, who may be drained, and what gateways and Prometheus are told."""

import json
from types import SimpleNamespace

import pytest
from ansible import constants
from ansible.inventory.manager import split_host_pattern
from ansible_collections.glm_fleet.ampere.plugins.filter._hosts_in_run import hosts_in_run
from ansible_collections.glm_fleet.ampere.plugins.module_utils.errors import FleetError
from ansible_collections.glm_fleet.ampere.plugins.module_utils.gateway import retired
from ansible_collections.glm_fleet.ampere.plugins.module_utils.gpu import smi
from ansible_collections.glm_fleet.ampere.plugins.module_utils.gpu.faults import CHECKS, faults
from ansible_collections.glm_fleet.ampere.plugins.module_utils.preflight.node import GPU_CHECKS
from ansible_collections.glm_fleet.ampere.plugins.module_utils.serve.target import rolled_back
from ansible_collections.glm_fleet.ampere.plugins.module_utils.status.scrape_targets import relabel
from ansible_collections.glm_fleet.ampere.plugins.plugin_utils.maintenance import inventory, selection
from ansible_collections.glm_fleet.ampere.plugins.plugin_utils.rollout import admission, steps
from ansible_collections.glm_fleet.ampere.plugins.plugin_utils.rollout.fleet import Fleet
from ansible_collections.glm_fleet.ampere.plugins.plugin_utils.targets import scrape_targets


@pytest.fixture(autouse=True)
def run_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "DEFAULT_LOCAL_TMP", str(tmp_path))


def found(source=None, requested=None, unreachable=False, **state):
    mark = source and {"reason": "why", "since": "then", "by": "me", "source": source}
    state = {"current": None, "previous": None, "trial": None, "failed": [], "maintenance": mark, **state}
    return {"state": None if unreachable else state, "unreachable": unreachable, "members": [], "requested": requested}


@pytest.mark.parametrize(
    ("finding", "left_out_by"),
    [
        (found(), {"others"}),
        (found(unreachable=True), set()),
        (found("drain"), {"all", "lasting"}),
        (found("tune"), {"all", "lasting"}),
        (found("inventory"), {"all"}),
        (found(requested="", unreachable=True), {"unreachable", "all", "lasting", "others"}),
    ],
)
def test_which_playbooks_leave_a_host_out(finding, left_out_by):
    decisions = {one: selection.decide("a", {"a": finding}, one) for one in ("unreachable", "all", "lasting", "others")}
    assert {one for one, decision in decisions.items() if decision["left_out"]} == left_out_by
    assert "drain" not in decisions["lasting"]


def test_the_inventory_has_a_host_drained_but_not_during_a_trial_and_cannot_be_overruled_by_resume():
    asked = found(requested="fans")
    assert selection.decide("a", {"a": asked}, "lasting")["drain"] == {"source": "inventory", "reason": "fans"}
    assert "drain" not in selection.decide("a", {"a": found("inventory", "fans", trial={"release": {}})}, "lasting")
    with pytest.raises(FleetError, match="Unset it in the inventory"):
        selection.decide("a", {"a": asked}, "others")


def test_a_mark_on_one_host_takes_out_its_whole_replica():
    replica = {"a": found("drain"), "b": found(), "c": found(unreachable=True)}
    assert selection.decide("b", replica, "lasting")["drain"] == {"source": "drain", "reason": "why"}
    assert selection.decide("c", replica, "lasting")["left_out"]
    assert not selection.decide("b", replica, "others")["left_out"]


def test_the_variables_are_read_as_people_type_them():
    assert inventory.requested([{}, {"vllm_serve_maintenance": "no"}]) is None
    assert inventory.requested([{"vllm_serve_maintenance": "yes"}]) == ""
    members = [{"vllm_serve_maintenance": True}, {"vllm_serve_maintenance": 1, "vllm_serve_maintenance_reason": 42}]
    assert inventory.requested(members) == "42"
    assert inventory.one_line(" two\r\nlines ") == "two lines"
    for reason in ("x" * 201, "\x1b[2J"):
        with pytest.raises(FleetError, match="plain text"):
            inventory.one_line(reason)


def fleet_of(in_run, **hostvars):
    return Fleet(list(hostvars), in_run, in_run, hostvars)


def requests(**in_service):
    return {host: {"in_service": serves, "model": "m", "maintenance": None} for host, serves in in_service.items()}


def test_the_minimum_counts_all_that_leave_together_and_none_that_serves_nobody():
    fleet, plan = fleet_of("abc", a={}, b={}, c={}, d={}), {"serve": {"min_healthy": "50%", "batch_size": 1}}
    asked = requests(a=True, b=True, c=False)
    assert [admission.peers(host, plan, fleet, asked)["ask"] for host in "abc"] == [["d"], [], []]
    answers = [{"item": "d", "in_service": True}]
    with pytest.raises(FleetError, match=r"Draining a, b would leave 1 .* asks for 2. Out of service: c\."):
        admission.require_min_healthy("b", fleet, asked, answers, 2)
    admission.require_min_healthy("c", fleet, asked, answers, 2)
    admission.require_min_healthy("b", fleet, asked, answers, 1)


def test_a_part_of_a_replica_is_refused_unless_the_rest_is_off_for_maintenance():
    replica, pair = {"name": "pair", "members": ["a", "b"]}, {"vllm_serve_replica": "pair"}
    with pytest.raises(FleetError, match="--limit a,b"):
        admission.require_whole_replica("a", replica, fleet_of("a", a=pair, b=pair), requests(a=True))
    with pytest.raises(FleetError, match="b failed or is unreachable"):
        admission.require_whole_replica("a", replica, fleet_of("ab", a=pair, b=pair), requests(a=True))
    selection.FINDINGS.put("b", found(requested="", unreachable=True))
    admission.require_whole_replica("a", replica, fleet_of("a", a=pair, b=pair), requests(a=True))


def test_a_rollback_undoes_no_older_rollout_because_the_canary_is_drained(monkeypatch):
    def on(release, rollout):
        return {"release": {"id": release}, "rollout": rollout}

    rest = found(current=on("two", 2), previous=on("one", 1))["state"]
    monkeypatch.setattr(steps.planned_hosts, "states", lambda hosts: {"b": rest})
    context = steps.Context("b", fleet_of("b", a={}, b={}), [], "linear", False, False, False, print)
    assert steps.make_policy(context, {}, back=True)["policy"]["undo"] == [[2, "two"]]
    canary = found("drain", current=on("three", 3), previous=on("two", 2))
    selection.FINDINGS.put("a", canary)
    selection.DECISIONS.put("a", selection.decide("a", {"a": canary}, "all"))
    assert steps.make_policy(context, {}, back=True)["policy"]["undo"] == [[3, "three"]]


def test_a_gateway_remembers_a_retired_replica_until_it_serves_again_or_leaves_the_inventory():
    def route(name, pool, works):
        return SimpleNamespace(name=name, pool=pool, works=lambda others: works)

    routes = [route("a", "p", True), route("b", "p", False), route("c", "p", True), route("d", "q", False)]
    names = retired.still_retired(routes, stored=["a", "b", "gone"], retiring=["d"])
    assert names == ["b", "d"]
    assert [one.name for one in retired.without(routes, names)] == ["a", "c", "d"]


def test_the_targets_keep_a_drained_host_under_maintenance_and_follow_the_inventory(tmp_path):
    def jobs(targets):
        return [target["labels"]["job"] for target in targets]

    groups, path = {"vllm_hosts": ["a", "b", "c"]}, tmp_path / "targets.json"
    hostvars = {name: {"vllm_serve_host": "0.0.0.0"} for name in "abc"}
    first = scrape_targets(groups, {**hostvars, "b": {**hostvars["b"], "vllm_serve_maintenance": "yes"}})["targets"]
    assert jobs(first) == ["vllm", "vllm-maintenance", "vllm"]
    params = {"path": str(path), "name": "a", "maintenance": "drain"}
    assert not relabel(params, False)["changed"]
    path.write_text(json.dumps(first))
    assert [relabel(params, check_mode)["changed"] for check_mode in (True, False, False)] == [True, True, False]
    assert jobs(scrape_targets(groups, hostvars, path.read_text())["targets"]) == ["vllm-maintenance", "vllm", "vllm"]
    relabel({**params, "maintenance": None}, False)
    assert json.loads(path.read_text()) == first


@pytest.mark.parametrize(
    ("check", "xml"),
    [
        ("ecc", "<gpu><remapped_rows><remapped_row_pending>Yes</remapped_row_pending></remapped_rows></gpu>"),
        ("mig", "<gpu><mig_mode><current_mig>Enabled</current_mig></mig_mode></gpu>"),
        ("compute_mode", "<gpu><compute_mode>Prohibited</compute_mode></gpu>"),
        ("gpu_count", ""),
    ],
)
def test_a_fault_at_boot_counts_only_on_our_gpus_and_is_waived_as_in_preflight(check, xml):
    text = f"<nvidia_smi_log><gpu/>{xml}</nvidia_smi_log>"
    report = smi.GpuReport(smi.parse_gpus(text), smi.parse_conditions(text))
    assert ["GPU 1" in fault for fault in faults(report, ["0", "1"], ())] == [True]
    assert faults(report, ["0"], ()) == faults(report, ["0", "1"], [check]) == []
    assert check in CHECKS
    assert set(CHECKS) <= {one.name for one in GPU_CHECKS}


@pytest.mark.parametrize("host", ["gpu-01", "10.0.0.3", "fd00::3"])
def test_ansible_reads_a_host_that_is_left_out_as_one_name(host):
    selection.DECISIONS.put(host, {"left_out": True})
    assert split_host_pattern(hosts_in_run({"vllm_hosts": [host, "other"]})) == ["vllm_hosts", f"!{host}"]


@pytest.mark.parametrize(("before", "now"), [(None, ["ecc"]), (["ecc"], None)])
def test_a_rollback_keeps_the_present_waivers_for_the_next_boot(monkeypatch, tmp_path, before, now):
    def deployment(name, waived):
        release = {"id": name, "runtime": {"kind": "docker"}, "model": {"path": str(tmp_path)}}
        launch = {"key_file": None, "supervisor": {"kind": "systemd"}}
        return {"release": release, "launch": launch} | ({"waived_at_boot": waived} if waived else {})

    monkeypatch.setattr(f"{rolled_back.__module__}._access", lambda _deployment: None)
    state = SimpleNamespace(current=deployment("new", now), previous=deployment("old", before))
    assert rolled_back(state, [[0, "new"]]).deployment.get("waived_at_boot") == now
