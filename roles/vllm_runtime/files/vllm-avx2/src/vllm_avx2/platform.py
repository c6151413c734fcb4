"""vLLM's CPU platform, with the kernels that were compiled beside this file."""

import torch
from vllm.platforms.cpu import CpuPlatform

from . import KERNELS


class Avx2Platform(CpuPlatform):  # type: ignore[misc]
    @classmethod
    def import_kernels(cls) -> None:
        torch.ops.load_library(str(KERNELS))
