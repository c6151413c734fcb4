import re
import resource
from types import SimpleNamespace

import pytest
from ansible_collections.glm_fleet.ampere.plugins.module_utils.preflight import system

from tests.support import CHECKOUT, make_plan

GIB = 2**30
BY_THE_PRESET = r"with a sharded cache \(no max_model_len, with vllm_serve_preset: long_context\)"
LONG = {"vllm_serve_preset": "long_context"}
PAIR = {"members": ["gpu-01", "gpu-02"], "vllm_serve_replica": "pair"}


@pytest.fixture
def planned(machine, tmp_path, monkeypatch):
    """A host with 1 TiB of RAM, half of it in /dev/shm, and no limit on locked memory."""
    machine.only("capacity", "kv_offload")
    monkeypatch.setattr("shutil.disk_usage", lambda path: SimpleNamespace(total=512 * GIB, free=512 * GIB))
    monkeypatch.setattr(resource, "getrlimit", lambda which: (0, resource.RLIM_INFINITY))

    def plan(**variables):
        machine.plan = make_plan(tmp_path, vllm_serve_supervisor="supervisord", **variables)
        return machine

    return plan


def figures(machine):
    return machine.outcomes()["capacity"]["figures"]


def test_sharding_gives_one_host_over_900k_tokens(planned):
    alone, sharded = figures(planned()), figures(planned(**LONG))
    assert sharded["kv_tokens"] == 8 * alone["kv_tokens"] > 900_000
    assert planned(**LONG).problems() == {}


@pytest.mark.parametrize(
    ("variables", "copies"),
    [({}, 1), (LONG, 1), ({"vllm_serve_options": {"dcp": 2}}, 4), ({"vllm_runtime_version": "0.24.0"}, 8)],
)
def test_ram_holds_as_many_copies_as_vllm_keeps(planned, variables, copies):
    found = figures(planned(vllm_serve_kv_offload_gib=256, **variables))["offloaded_tokens"]
    assert found == pytest.approx(256 * GIB / 92_628 / copies, rel=0.001)


def test_less_ram_than_the_gpus_hold_gets_a_warning(planned):
    assert re.match("warn: .* gains little", planned(vllm_serve_kv_offload_gib=64, **LONG).says("capacity"))


@pytest.mark.parametrize(
    ("context", "variables", "advice"),
    [
        (131_072, {}, f"{BY_THE_PRESET}, or with a replica of two hosts"),
        (900_000, {}, rf"{BY_THE_PRESET}\.$"),
        (900_000, {"vllm_serve_preset": "fast"}, rf"{BY_THE_PRESET}\.$"),
        (200_000, {"vllm_serve_preset": "fast"}, "or with a replica of two hosts"),
        (200_000, {"vllm_runtime_version": "0.24.0"}, "long_context and vllm_runtime_version: 0.36.0"),
        (200_000, {"vllm_runtime_recipe": "overlay"}, "It would fit with a replica of two hosts"),
        (1_000_000, {"vllm_release_profile": "glm-5.3-awq"}, r"long_context\) together with a replica of two"),
        (1_000_000, {"vllm_serve_mtp_tokens": 3}, r"use more GPUs\.$"),
    ],
)
def test_the_advice_names_only_what_would_fit(planned, context, variables, advice):
    assert re.search(advice, planned(vllm_serve_options={"max_model_len": context}, **variables).says("capacity"))


@pytest.mark.parametrize(
    ("options", "waive", "verdict"),
    [
        ({"kv_cache_memory_bytes": "1G"}, [], "fail: .* the check sharded_context needs 160,192. Add sharded_context"),
        ({"gpu_memory_utilization": 0.76}, [], "warn: .* the check sharded_context needs 160,192"),
        ({"kv_cache_memory_bytes": "1G"}, ["sharded_context"], "pass"),
    ],
)
def test_auto_must_leave_room_for_the_longest_check(planned, options, waive, verdict):
    assert re.match(verdict, planned(vllm_serve_options=options, vllm_verify_waive=waive, **LONG).says("capacity"))


@pytest.mark.parametrize(("utilization", "status"), [(0.9, "warn"), (0.91, "pass")])
def test_the_whole_context_needs_the_utilization_that_the_sizing_page_names(planned, utilization, status):
    options = {"gpu_memory_utilization": utilization, "max_model_len": 1_048_576}
    assert planned(vllm_serve_options=options, **LONG).says("capacity").startswith(status)


@pytest.mark.parametrize("preset", ["recipe", "long_context"])
@pytest.mark.parametrize(("utilization", "status"), [(0.9, "warn"), (0.93, "pass")])
def test_so_does_the_tightest_topology(planned, preset, utilization, status):
    options = {"gpu_memory_utilization": utilization}
    machine = planned(vllm_release_profile="glm-5.3-awq", vllm_serve_preset=preset, vllm_serve_options=options, **PAIR)
    machine.gpus(memory_mib=40 * 1024)
    assert machine.says("capacity").startswith(status)


@pytest.mark.parametrize(
    ("variables", "verdict"),
    [
        ({"vllm_serve_kv_offload_gib": 1020}, "fail: .* host's 1024 GiB of RAM"),
        ({"vllm_serve_kv_offload_gib": 600}, "fail: .* which has 511 GiB .* remount"),
        ({"vllm_serve_kv_offload_gib": 511}, "warn: .* can have 512 GiB .* to 494 or less"),
        ({"vllm_serve_kv_offload_gib": 494}, "pass"),
        ({"vllm_serve_options": {"kv_offloading_size": 2000}}, "fail"),
        ({"vllm_serve_options": {"kv_offloading_size": 900}, **PAIR}, "pass: .* takes 450 GiB"),
    ],
)
def test_the_host_must_have_the_memory(planned, variables, verdict):
    assert re.match(verdict, planned(**variables).says("kv_offload"))


def test_a_containers_limit_counts(planned):
    system.MEMORY_LIMITS[0].write_text(f"{200 * GIB}\n")
    assert planned(**LONG).problems() == {"kv_offload": "fail"}


def test_a_limit_on_locked_memory_only_warns(planned, monkeypatch):
    monkeypatch.setattr(resource, "getrlimit", lambda which: (0, 2**23))
    assert re.match("warn: .* may lock only 8,192 KiB", planned(**LONG).says("kv_offload"))


def test_the_sizing_page_has_preflights_figures(planned):
    rows = []
    for profile in ("glm-5.2-awq", "glm-5.3-awq"):
        for hosts, gb in ((1, 80), (2, 80), (2, 40)):
            for preset in ("recipe", "long_context"):
                variables = {
                    "vllm_release_profile": profile,
                    "vllm_serve_preset": preset,
                    **(PAIR if hosts > 1 else {}),
                }
                machine = planned(**variables)
                machine.gpus(memory_mib=gb * 1024)
                found = figures(machine)
                tokens, idle = found["kv_tokens"], found.get("offloaded_tokens", 0)
                shape = f"{'2 hosts of ' if hosts > 1 else ''}8 x {gb} GB"
                rows.append(f"| `{profile}` | {shape} | `{preset}` | {tokens:,} | {tokens // 195_000} | {idle:,} |")
    assert "\n".join(rows) in (CHECKOUT / "docs/guides/sizing.md").read_text(), "\n".join(rows)


@pytest.mark.parametrize("profile", ["glm-5.2-awq", "glm-5.3-awq"])
def test_the_preset_fast_fits_one_host_with_its_mtp_layer(planned, profile):
    plain = figures(planned(vllm_release_profile=profile))["kv_tokens"]
    machine = planned(vllm_release_profile=profile, vllm_serve_preset="fast")
    assert machine.problems() == {}
    assert 2 * 32_768 < figures(machine)["kv_tokens"] < plain
