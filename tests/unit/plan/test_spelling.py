from ansible_collections.glm_fleet.ampere.plugins.plugin_utils.spelling import mistyped, mistyped_groups


def test_a_mistyped_variable_is_named_with_the_nearest_real_one():
    typos = {
        "vllm_serve_prot": "vllm_serve_port",
        "vllm_server_port": "vllm_serve_port",
        "model_weights_revison": "model_weights_revision",
        "vllm_gateway_api_key": "vllm_gateway_api_keys",
        "VLLM_SERVE_HOST": "vllm_serve_host",
    }
    assert mistyped(typos) == typos


def test_real_variables_our_facts_and_a_sites_own_names_pass():
    names = ["vllm_serve_port", "vllm_release_plan", "vllm_serve_outcome", "vllm_version", "gpu_count", "ansible_host"]
    assert mistyped(names) == {}


def test_a_mistyped_group_is_named_unless_the_real_one_is_there_too():
    assert mistyped_groups(["all", "vllm_hosts", "vllm_gateway"]) == {"vllm_gateway": "vllm_gateways"}
    assert mistyped_groups(["vllm_hosts", "vllm_gateways", "vllm_gateways_2"]) == {}
