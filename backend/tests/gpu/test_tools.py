"""The self-test and compute-sanitizer, each in a process of its own."""

import os
import shutil
import subprocess
import sys

import pytest
from support.processes import PACKAGE, environment, launched_kernels

SELFTEST = "-m", "vllm_ampere", "selftest"
AS_ON_EIGHT_GPUS = """
import torch
from vllm_ampere.plugin import check_vllm_version
from vllm_ampere.selftest import check_gpu
from vllm_ampere.side_by_side import on_each_gpu

def check(index):
    return check_gpu(check_vllm_version(), index % torch.cuda.device_count())

if __name__ == "__main__":
    raise SystemExit("\\n".join(on_each_gpu(check, 8)) or 0)
"""


def run(scratch, *command, **variables):
    variables |= {name: os.environ[name] for name in ["TRITON_OVERRIDE_ARCH"] if name in os.environ}
    return subprocess.run(
        command, env=environment(scratch) | variables, cwd=scratch, capture_output=True, text=True, check=False
    )


def break_a_copy(scratch, file, old, new):
    """Python finds the copy first, as it lies in the working directory."""
    path = shutil.copytree(PACKAGE / "src/vllm_ampere", scratch / "vllm_ampere") / "kernels" / file
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def sanitize(scratch, tool, *arguments):
    if not shutil.which("compute-sanitizer"):
        pytest.skip("compute-sanitizer comes with the CUDA toolkit")
    sanitizer = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "9"]
    if tool == "memcheck":
        sanitizer += ["--padding", "4096"]  # or a small overrun lands in the next allocation, unnoticed
    ours = [f"--kernel-name=kne={name}" for name in launched_kernels()]
    # Uncached, each tensor is an allocation of its own, so that an overrun leaves it.
    return run(scratch, *sanitizer, *ours, sys.executable, *arguments, PYTORCH_NO_CUDA_MEMORY_CACHING="1")


def test_selftest_passes(tmp_path):
    done = run(tmp_path, sys.executable, *SELFTEST)
    assert done.returncode == 0, done.stderr
    assert "GPU 0" in done.stdout


def test_eight_checks_run_side_by_side_and_fill_one_empty_cache(tmp_path):
    (tmp_path / "program.py").write_text(AS_ON_EIGHT_GPUS)
    done = run(tmp_path, sys.executable, "program.py", TRITON_CACHE_DIR=str(tmp_path / "triton"))
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("the kernels match their references") == 8


def test_selftest_names_a_broken_kernel(tmp_path):
    break_a_copy(tmp_path, "attention.py", "sums * fade + shares", "sums + shares")
    done = run(tmp_path, sys.executable, *SELFTEST)
    print(done.stderr)
    assert done.returncode == 1
    assert "GPU 0: MismatchError: sparse attention is off its reference" in done.stderr


@pytest.mark.parametrize("tool", ["racecheck", "synccheck"])
def test_compute_sanitizer_finds_no_race(tmp_path, tool):
    done = sanitize(tmp_path, tool, *SELFTEST)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    assert "selftest passed" in done.stdout


def test_compute_sanitizer_finds_no_bad_access_in_any_edge_case(tmp_path):
    done = sanitize(tmp_path, "memcheck", "-m", "pytest", f"{PACKAGE}/tests/gpu/test_kernels.py::TestOnGpu")
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    assert "ERROR SUMMARY: 0 errors" in done.stdout


def test_compute_sanitizer_would_find_an_overrun(tmp_path):
    break_a_copy(tmp_path, "attention.py", "mask=entry < TOPK, other=-1", "mask=entry < 9 * TOPK, other=-1")
    assert "Invalid __global__ read" in sanitize(tmp_path, "memcheck", *SELFTEST).stdout
