import pytest
from ansible_collections.glm_fleet.ampere.plugins.module_utils.errors import FleetError


@pytest.mark.parametrize("fault", [None, "long-winded", "endless"])
def test_right_answers_pass_however_long_the_thought(host, fault):
    checks = host.serve(fault=fault)["checks"]
    assert set(checks) == {"ampere_backend", "arithmetic", "tool_call", "long_context", "burst"}
    assert 8000 <= int(checks["long_context"].split()[3]) <= 8064


def test_the_long_prompt_fits_the_shortest_context_that_the_plan_allows(host):
    assert "3 facts" in host.serve(vllm_serve_options={"max_model_len": 8192})["checks"]["long_context"]


@pytest.mark.parametrize(
    ("fault", "failing"),
    [("wrong", {"arithmetic", "burst"}), ("forgetful", {"long_context"}), ("no-tools", {"tool_call"})],
)
def test_each_check_catches_its_fault_and_can_be_waived(host, fault, failing):
    with pytest.raises(FleetError, match="answers wrongly") as caught:
        host.serve(fault=fault)
    assert set(caught.value.details["failed_checks"]) == failing
    checks = host.serve(fault=fault, vllm_verify_waive=",".join(failing))["checks"]
    assert {name for name, seen in checks.items() if seen == "waived"} == failing


def test_an_earlier_starts_proof_does_not_count(host):
    host.serve()
    with pytest.raises(FleetError, match="The proof ampere_backend is missing"):
        host.serve(fault="no-proof")
    assert host.serve(fault="no-proof", vllm_verify_waive=["ampere_backend"])["checks"]["ampere_backend"] == "waived"


@pytest.mark.parametrize(("fault", "cause"), [("crash", "backend"), ("die-on-chat", "memory")])
def test_a_death_is_reported_with_its_cause(host, fault, cause):
    with pytest.raises(FleetError, match=rf"The server died\. .*{cause}"):
        host.serve(fault=fault)


def test_a_start_has_a_deadline(host):
    with pytest.raises(FleetError, match="not ready in 1 s"):
        host.serve(fault="never-ready", vllm_verify_timeout=1)


def test_a_bare_host_has_nothing_to_verify(host):
    with pytest.raises(FleetError, match="Nothing is installed"):
        host.verify()
