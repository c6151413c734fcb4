"""A vLLM platform plugin. The published wheel has the CPU platform's Python, but not its kernels."""

from pathlib import Path

KERNELS = Path(__file__).with_name("kernels.so")


def platform_class() -> str:
    return "vllm_avx2.platform.Avx2Platform"
