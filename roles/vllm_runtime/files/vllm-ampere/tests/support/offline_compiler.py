"""Make Triton compile each launch for an A100 in place of running it. Needs no GPU."""

import re
import subprocess
import tempfile

import triton
from triton.backends.compiler import GPUTarget


class A100Driver:
    def get_current_target(self):
        return GPUTarget("cuda", 80, 32)

    def get_current_device(self):
        return 0

    def get_current_stream(self, device):
        return 0


def compile_launches():
    """Return a dictionary, by hash, that gathers the compiled kernel of every launch from now on."""
    kernels = {}
    run = triton.JITFunction.run

    def compile_only(function, *args, warmup, **kwargs):
        kernel = run(function, *args, warmup=True, **kwargs)
        kernels[kernel.hash] = kernel

    triton.runtime.driver.set_active(A100Driver())
    triton.JITFunction.run = compile_only
    return kernels


def resources(kernel):
    """Triton refuses neither too much shared memory nor spilled registers until a launch, so read them here."""
    with tempfile.NamedTemporaryFile() as cubin:
        cubin.write(kernel.asm["cubin"])
        cubin.flush()
        usage = subprocess.check_output([triton.knobs.nvidia.cuobjdump.path, "-res-usage", cubin.name], text=True)
    registers, stack = map(int, re.search(r"REG:(\d+) STACK:(\d+)", usage).groups())
    return {
        "name": kernel.name,
        "target": re.search(r"\.target (\w+)", kernel.asm["ptx"])[1],
        "shared_bytes": kernel.metadata.shared,
        "registers": registers,
        "spilled_bytes": stack,
    }
