import json
from contextlib import suppress

import pytest
from ansible_collections.glm_fleet.ampere.plugins.module_utils.errors import FleetError
from ansible_collections.glm_fleet.ampere.plugins.module_utils.plan.options import READERS, normalise, to_arguments
from hypothesis import given
from hypothesis import strategies as st


@pytest.mark.parametrize(
    ("options", "arguments"),
    [
        ({"max_model_len": 32768}, "--max-model-len 32768"),
        ({"--max-model-len": "32k"}, "--max-model-len 32000"),
        ({"max_model_len": " 32K\r\n"}, "--max-model-len 32768"),
        ({"max_model_len": "32,768"}, "--max-model-len 32768"),
        ({"max_model_len": "25.6k"}, "--max-model-len 25600"),
        ({"max_model_len": -1}, "--max-model-len auto"),
        ({"tp": "8"}, "--tensor-parallel-size 8"),
        ({"gpu_memory_utilization": "0.90"}, "--gpu-memory-utilization 0.9"),
        ({"enforce_eager": "Yes", "async_scheduling": False}, "--enforce-eager --no-async-scheduling"),
        ({"no-async-scheduling": True}, "--no-async-scheduling"),
        ({"disable_log_stats": False, "seed": None, "middleware": []}, ""),
        ({"seed": 0}, "--seed 0"),
        ({"seed": -1}, "--seed=-1"),
        ({"served_model_name": ["glm", "no"]}, "--served-model-name glm no"),
        ({"served_model_name": "no"}, "--served-model-name no"),
    ],
)
def test_options_as_people_write_them(options, arguments):
    assert to_arguments(options) == arguments.split()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kv_cache_dtype": "fp8"}, "no fp8"),
        ({"kv-cache-dtype": "FP8_ds_mla"}, "no fp8"),
        ({"attention_backend": "flashmla_sparse"}, "needs Hopper"),
        *(({"gpu_memory_utilization": bad}, "above 0 and up to 1") for bad in (0, 7, "90%", "0,9", "nan", True)),
        *(({"tensor_parallel_size": bad}, "whole number") for bad in (0, -8, 2.5, "eight", True)),
        ({"api_key": "hush"}, "vllm_serve_api_key"),
        ({"tp": 8, "tensor_parallel_size": 4}, "given twice"),
        ({"max_model_len 32768": True}, "not the name"),
        ({"served_model_name": ["a", "--port"]}, "another option"),
        ({"speculative_config": "{bad"}, "JSON"),
        ("--max-model-len 32768", "must be a mapping"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(FleetError, match=message) as caught:
        to_arguments(options)
    assert "hush" not in str(caught.value)


@given(st.dictionaries(st.text(), st.none() | st.booleans() | st.integers() | st.text()))
def test_a_mapping_survives_as_one_json_argument(settings):
    flag, value = to_arguments({"compilation_config": settings})
    assert (flag, json.loads(value)) == ("--compilation-config", settings)


@given(st.integers(1, 10**6), st.sampled_from([("", 1), ("k", 1000), ("K", 1024), ("m", 10**6), ("G", 2**30)]))
def test_suffixes_mean_what_they_mean_to_vllm(number, suffix):
    assert normalise({"max_model_len": f"{number}{suffix[0]}"}) == {"max_model_len": number * suffix[1]}


@given(st.sampled_from(sorted(READERS)) | st.text(), st.booleans() | st.integers() | st.floats() | st.text())
def test_any_input_is_refused_or_settles_at_once(name, value):
    normal = {}
    with suppress(FleetError):
        normal = normalise({name: value})
    assert to_arguments(normalise(normal)) == to_arguments(normal)
