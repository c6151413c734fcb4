import pytest
from ansible_collections.glm_fleet.ampere.plugins.module_utils.errors import FleetError
from ansible_collections.glm_fleet.ampere.plugins.module_utils.patching.analysis import patch_problems
from ansible_collections.glm_fleet.ampere.plugins.module_utils.patching.fixes import fixed, unfixed
from ansible_collections.glm_fleet.ampere.plugins.module_utils.patching.imports import Package, needs
from ansible_collections.glm_fleet.ampere.plugins.module_utils.patching.proof import patch_proof
from ansible_collections.glm_fleet.ampere.plugins.module_utils.patching.recipe import FIXED, OVERLAY, SCHEDULER
from hypothesis import given
from hypothesis import strategies as st

AUTOMATIC = "INFO [cuda.py:1] Using {0} attention backend out of potential backends: ['{0}', 'TRITON_MLA_SPARSE']."
NAMED = "INFO [cuda.py:1] Using AttentionBackendEnum.{0} backend."
FALLBACK = "WARNING DeepGEMM not supported on this platform; using Triton fallback for sparse attention indexer."


@given(st.text(), st.sampled_from(["\n", "\r\n"]), st.sampled_from(["", "\ufeff"]))
def test_a_fix_changes_code_and_nothing_else(text, newline, mark):
    def source(name):
        lines = [
            "from vllm.utils.deep_gemm import (  # has_deep_gemm",
            f"    {name},",
            ")",
            f"said = ({text!r}, 'has_deep_gemm()', has_deep_gemm_2, {name}(), {name}())  # has_deep_gemm()",
        ]
        return mark + newline.join(lines)

    assert fixed({SCHEDULER: source("has_deep_gemm")}) == {SCHEDULER: source("is_deep_gemm_supported")}


def test_a_fix_imports_from_the_module_that_has_the_name():
    after = fixed({SCHEDULER: "from vllm.utils.import_utils import has_deep_gemm\nhas_deep_gemm()\n"})
    assert ("vllm.utils.deep_gemm", "is_deep_gemm_supported") in needs(SCHEDULER, after[SCHEDULER])
    assert list(unfixed(after)) == []


def test_what_cannot_be_fixed_is_told():
    assert "asks has_deep_gemm" in next(unfixed(fixed({SCHEDULER: "utils.has_deep_gemm()"})))


@pytest.mark.parametrize(
    ("source", "breaks"),
    [
        ("from vllm.lib import gone", True),
        ("from .lib import (\n    here,  # (sic)\n    gone,\n)", True),
        ("def later():\n    from vllm.lib import gone as other", True),
        ("if current_platform.is_cuda():\n    from vllm.lib import gone", True),
        ("from vllm.lib import here, maybe", False),
        ("# from vllm.lib import gone", False),
        ("if TYPE_CHECKING:\n    from vllm.lib import gone", False),
        ("if current_platform.is_rocm():\n    from vllm.lib import gone", False),
        ("try:\n    from vllm.lib import gone\nexcept ImportError:\n    pass", False),
        ("from other.lib import gone", False),
    ],
)
def test_imports_in_both_directions(source, breaks):
    package = Package({"user.py": source, "lib.py": "here = 1\nif here:\n    def maybe(): gone = 1"}, {})
    assert len(list(package.mismatches(["user.py"]))) == breaks
    assert len(list(package.mismatches(["lib.py"]))) == breaks


@given(st.dictionaries(st.sampled_from(OVERLAY + FIXED) | st.text(), st.text(), max_size=4), st.booleans())
def test_any_text_is_judged_without_a_crash(files, as_overlay):
    problems = patch_problems(files, files if as_overlay else None)
    assert len(set(problems)) == len(problems)


def test_bad_input():
    assert "None of the recipe's files" in patch_problems({})[0]
    for bad in ("text", ["a.py"], {"a.py": None}):
        with pytest.raises(FleetError, match="must map paths"):
            patch_problems(bad)
    with pytest.raises(FleetError, match="must be text"):
        patch_proof([FALLBACK])


@given(
    st.sampled_from([AUTOMATIC, NAMED]), st.sampled_from(["TRITON_MLA_SPARSE", "TRITON_MLA"]), st.booleans(), st.text()
)
def test_proof_needs_both_lines(spelling, backend, fallback, noise):
    log = "\r\n".join([noise, spelling.format(backend), noise + FALLBACK * fallback, spelling.format(backend)])
    proven = fallback and backend == "TRITON_MLA_SPARSE"
    assert patch_proof(log) == {"proven": proven, "backends": [backend], "triton_indexer": fallback}
