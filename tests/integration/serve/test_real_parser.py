import pytest
from ansible_collections.glm_fleet.ampere.plugins.module_utils.errors import FleetError
from ansible_collections.glm_fleet.ampere.plugins.module_utils.serve.parser_check import check_options

from tests.support import make_plan


def ask(python, root, **variables):
    runtime = {"id": "r1", "kind": "venv", "python": str(python), "present": True}
    return check_options({"plan": make_plan(root, **variables), "runtime": runtime}, False)


def test_vllm_takes_the_glm_profile_and_every_form_of_value(vllm_python, tmp_path):
    options = {"disable_log_stats": False, "served_model_name": ["a", "b"], "seed": -1, "enable_prefix_caching": "no"}
    assert ask(vllm_python, tmp_path, vllm_serve_options=options, vllm_serve_mtp_tokens=3)["asked"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kv_cache_d": "fp8"}, r"no option --kv-cache-d \(did you mean --kv-cache-dtype\?\)"),
        ({"reasoning_parser": "glm52"}, "no reasoning parser glm52"),
        ({"dtype": "float17"}, "invalid choice"),
    ],
)
def test_vllm_refuses(vllm_python, tmp_path, options, message):
    with pytest.raises(FleetError, match=message):
        ask(vllm_python, tmp_path, vllm_serve_options=options)


def test_a_runtime_without_vllm_is_no_pass(tmp_path):
    with pytest.raises(FleetError, match="parser did not run"):
        ask("/bin/true", tmp_path)
