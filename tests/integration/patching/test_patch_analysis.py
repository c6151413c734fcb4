import subprocess
from itertools import combinations
from pathlib import Path

import pytest
from ansible_collections.glm_fleet.ampere.plugins.module_utils.patching import recipe
from ansible_collections.glm_fleet.ampere.plugins.module_utils.patching.analysis import damage, patch_problems
from ansible_collections.glm_fleet.ampere.plugins.module_utils.patching.fixes import fixed
from ansible_collections.glm_fleet.ampere.plugins.module_utils.patching.imports import Package
from ansible_collections.glm_fleet.ampere.plugins.module_utils.patching.package import read_package

from tests.standins.pull_request import SDIST_SHA256, overlay, sources

EIGHT = (*recipe.OVERLAY, *recipe.FIXED)


@pytest.fixture(scope="module")
def patched():
    base = sources("0.23.0")
    return {**base, **fixed(base), **overlay()}


def only(files, paths):
    return {path: files[path] for path in paths}


def test_the_overlay_fits_0_23_0(patched):
    assert patch_problems(sources("0.23.0"), overlay()) == []
    assert patch_problems(patched) == []
    assert patch_problems(patched, overlay()) == []


def test_0_20_2_is_too_old():
    indexers, experts = patch_problems(sources("0.20.2"), overlay())
    assert "cannot share indexers" in indexers
    assert "asymmetric" in experts


def test_0_24_0_lacks_a_compiled_module(vllm_python):
    where = [vllm_python, "-c", "import importlib.util as u; print(u.find_spec('vllm').origin)"]
    wheel = read_package(Path(subprocess.check_output(where, text=True).strip()).parent)
    for base in (wheel, sources("0.24.0"), only(sources("0.24.0"), recipe.REPLACED)):
        assert any("platforms/cuda.py imports vllm._C," in problem for problem in patch_problems(base, overlay()))


@pytest.mark.parametrize("version", ["0.25.1", "0.35.0"])
def test_later_releases_import_a_name_that_the_overlay_drops(version):
    expected = "deepseek_v2.py imports fused_indexer_q_rope_quant, which the overlay's " + recipe.INDEXER
    for base in (sources(version), only(sources(version), ["model_executor/models/deepseek_v2.py"])):
        assert any(expected in problem for problem in patch_problems(base, overlay()))


@pytest.mark.parametrize("version", SDIST_SHA256)
def test_the_fixes_take_on_every_release_and_raise_no_alarm(version):
    base = sources(version)
    after = fixed(base)
    package = Package({**base, **after}, {})
    assert package.whole and damage(package) == []
    assert fixed(after) == after
    changed = [old for old, new in zip(*(it[recipe.DEEP_GEMM].split("\n") for it in (base, after))) if old != new]
    assert [line.strip() for line in changed] == ["if not has_deep_gemm():"]


def test_stock_lacks_everything():
    problems = "\n".join(patch_problems(sources("0.24.0")))
    for part in (*recipe.ADDED, "not register", "not offer", "prefill in", "decode in", "raises", "_lazy_init in"):
        assert part in problems
    assert f"{recipe.SCHEDULER} asks has_deep_gemm" in problems


def test_a_few_sound_files_raise_no_alarm(patched):
    for paths in (*combinations(EIGHT, 1), *combinations(EIGHT, 2), EIGHT, (*EIGHT, "__init__.py")):
        assert patch_problems(only(patched, paths)) == [], paths
    assert patch_problems(only(sources("0.23.0"), (*recipe.REPLACED, *recipe.FIXED)), overlay()) == []


def test_a_missing_file_is_named(patched):
    (problem,) = patch_problems(only(patched, set(EIGHT) - {recipe.ADDED[2]}))
    assert f"{recipe.ADDED[2]} is missing" in problem


@pytest.mark.parametrize(
    ("path", "old", "new", "expected"),
    [
        (recipe.REGISTRY, "TRITON_MLA_SPARSE =", "# TRITON_MLA_SPARSE =", "does not register"),
        (recipe.REGISTRY, "TritonMLASparseBackend", "Other", "Other, which does not exist"),
        (recipe.PLATFORM, "AttentionBackendEnum.TRITON_MLA_SPARSE", "# TRITON_MLA_SPARSE", "does not offer"),
        (recipe.PLATFORM, "major == 10", "major == 8", "does not offer"),
        (recipe.PLATFORM, "import os\n", "<<<<<<< HEAD\nimport os\n=======\n>>>>>>> theirs\n", "conflict markers"),
        (recipe.PLATFORM, "import os\n", "import\n", "not valid Python"),
        (recipe.INDEXER, "= is_deep_gemm_supported()", "= has_deep_gemm()", "On an A100, prefill"),
        (recipe.INDEXER, "= is_deep_gemm_supported()", "= current_platform.is_rocm()", "On Hopper, decode"),
        (recipe.INDEXER, "    is_deep_gemm_supported,\n", "", "without importing it"),
        (recipe.INDEXER, "logger.warning_once(", "raise RuntimeError(", "raises without DeepGEMM"),
        (recipe.INDEXER, "logger.warning_once(", "str(", "gives no warning"),
        (recipe.SCHEDULER, "is_deep_gemm_supported", "has_deep_gemm", "asks has_deep_gemm"),
        (recipe.DEEP_GEMM, "def _lazy_init", "def _set_up", "nor one to fix"),
        (recipe.ADDED[2], "import num_compute_units", "import num_cores", "imports num_cores from"),
        (recipe.ADDED[2], "vllm.utils.platform_utils", "...nowhere", "imports vllm.v1.nowhere,"),
        (recipe.ADDED[1], "def fp8_mqa_logits_triton", "def renamed", "imports fp8_mqa_logits_triton from"),
    ],
)
def test_each_fault_is_found(patched, path, old, new, expected):
    assert old in patched[path]
    problems = patch_problems({**patched, path: patched[path].replace(old, new)})
    assert any(expected in problem for problem in problems), problems


def test_the_change_must_be_python_only():
    (problem,) = patch_problems(sources("0.23.0"), {**overlay(), "csrc/stub.cu": ""})
    assert "csrc/stub.cu is not Python" in problem
