"""The files and names that vLLM's pull request 38476 and the two Ampere fixes are made of."""

from __future__ import annotations

from collections.abc import Mapping

# Path within the `vllm` package -> its text. A file that is not Python needs only its path.
Sources = Mapping[str, str]

BACKEND = "TRITON_MLA_SPARSE"

PLATFORM = "platforms/cuda.py"
REGISTRY = "v1/attention/backends/registry.py"
INDEXER = "model_executor/layers/sparse_attn_indexer.py"
REPLACED = (PLATFORM, REGISTRY, INDEXER)
ADDED = (
    "v1/attention/backends/mla/triton_mla_sparse.py",
    "v1/attention/ops/mqa_logits_triton.py",
    "v1/attention/ops/triton_mla_sparse_kernel.py",
)
OVERLAY = REPLACED + ADDED

SCHEDULER = "v1/attention/backends/mla/indexer.py"
DEEP_GEMM = "utils/deep_gemm.py"
FIXED = (SCHEDULER, DEEP_GEMM)

# The wheel carries DeepGEMM, so on an A100 it is installed but not supported.
INSTALLED = "has_deep_gemm"
SUPPORTED = "is_deep_gemm_supported"

# What scores tokens in each phase: on XPU, with DeepGEMM, with Triton.
KERNELS = {
    "prefill": ("xpu_fp8_mqa_logits", "fp8_fp4_mqa_logits", "fp8_mqa_logits_triton"),
    "decode": ("xpu_fp8_paged_mqa_logits", "fp8_fp4_paged_mqa_logits", "fp8_paged_mqa_logits_triton"),
}
