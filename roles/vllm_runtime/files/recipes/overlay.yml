---
# The six files of vLLM's pull request 38476 laid over 0.23.0, and the two Ampere fixes.
build:
  vllm: "0.23.0"
  image: vllm/vllm-openai:glm52-cu129
  cuda: "13.0"
  size_gb: 12
  patch:
    repo: https://github.com/vllm-project/vllm
    ref: refs/pull/38476/head
    commit: 3740c02bb1223d37823593664ae3eafa397b9937  # its head as reported in July 2026
  imports:
    - vllm.v1.attention.backends.mla.triton_mla_sparse
    - vllm.v1.attention.ops.mqa_logits_triton
    - vllm.v1.attention.ops.triton_mla_sparse_kernel
  at_least:
    transformers: "5.12"  # older ones misread the rope width of GLM-5.2
serve:
  options:
    reasoning_parser: glm45  # 0.23.0 has glm47 for tool calls only
  environment:
    VLLM_USE_FLASHINFER_SAMPLER: "0"  # that sampler compiles with nvcc, which a driver-only host lacks
verify:
  proof:
    # vLLM says the first when it chooses the backend itself, and the second after --attention-backend.
    triton_backend: Using (TRITON_MLA_SPARSE attention backend out of|AttentionBackendEnum\.TRITON_MLA_SPARSE backend)
    triton_indexer: DeepGEMM not supported on this platform; using Triton fallback for sparse attention indexer
