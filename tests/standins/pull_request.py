"""A stand-in for vLLM's pull request 38476 and its repository, made from vLLM's published source releases.

Like the real one, it forks from 0.20.2, edits three files, adds three, stubs a CUDA file, knows nothing of the XPU
kernels, and so conflicts with 0.23.0 in the indexer. Its kernels compute nothing.
"""

import ast
import hashlib
import io
import re
import subprocess
import tarfile
import tempfile
import textwrap
import urllib.request
from functools import cache
from pathlib import Path

CACHE = Path(__file__).parents[2] / ".build/vllm-sources"
SDIST_SHA256 = {
    "0.20.2": "58809377798c5335c6e2fe30092abda54d9200b5b8a717b3735a63f5daa0e383",
    "0.23.0": "760269db3d9611e12e524681df1bca0977d5d2f5fcb4481cc34d33efc4ae7ff5",
    "0.24.0": "0862453adc1f3339f1a0c9dca1179c34d6ed6e118f87b6e5bddd120af614ac66",
    "0.25.1": "ddbdec3f1c0f21afa70b7eb6ddf3faa29d26b1302ee4b5d5e00ec3af41b0c2e4",
    "0.35.0": "758a8282ddf63ef398bed8a94f4721f7030c97b87a9224ff3fae7039d83a538a",
}
REF = "refs/pull/38476/head"
STUB = "csrc/libtorch_stable/quantization/fp4/nvfp4_quant_entry.cu"
INDEXER = "model_executor/layers/sparse_attn_indexer.py"
KEPT = re.compile(rf"vllm/.*|requirements/.*|rust/.*Cargo.toml|[^/]+|{STUB}")

NEW_FILES = {
    "v1/attention/ops/mqa_logits_triton.py": """
        from vllm.triton_utils import tl, triton


        def fp8_mqa_logits_triton(*tensors):
            raise NotImplementedError("a stand-in")


        def fp8_paged_mqa_logits_triton(*tensors):
            raise NotImplementedError("a stand-in")
        """,
    "v1/attention/ops/triton_mla_sparse_kernel.py": """
        from vllm.utils.platform_utils import num_compute_units


        def triton_mla_sparse_attention(*tensors):
            raise NotImplementedError("a stand-in")
        """,
    "v1/attention/backends/mla/triton_mla_sparse.py": """
        from vllm.v1.attention.backends.mla.xpu_mla_sparse import XPUMLASparseBackend
        from vllm.v1.attention.ops.triton_mla_sparse_kernel import triton_mla_sparse_attention


        class TritonMLASparseBackend(XPUMLASparseBackend):
            @staticmethod
            def get_name():
                return "TRITON_MLA_SPARSE"
        """,
}


def release(version):
    """The directory of a source release, less what no test reads. Shared, so never change it."""
    tree = CACHE / version
    if not tree.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch, tarfile.open(fileobj=_sdist(version)) as archive:
            for member in archive:
                if member.isfile() and KEPT.fullmatch(name := member.name.partition("/")[2]):
                    write(Path(scratch, "tree"), {name: archive.extractfile(member).read()})
            Path(scratch, "tree").rename(tree)
    return tree


def _sdist(version):
    """uv knows the configured index, and names the file without building it."""
    command = "uv pip compile - --quiet --no-deps --format pylock.toml --python-version 3.12 --python-platform"
    lock = subprocess.check_output([*command.split(), "x86_64-manylinux_2_39"], input=f"vllm=={version}", text=True)
    with urllib.request.urlopen(re.search(r'sdist = \{ url = "([^"]+)"', lock)[1], timeout=300) as response:
        data = response.read()
    assert hashlib.sha256(data).hexdigest() == SDIST_SHA256[version]
    return io.BytesIO(data)


@cache
def sources(version):
    package = release(version) / "vllm"
    return {str(path.relative_to(package)): path.read_text(encoding="utf-8") for path in package.rglob("*.py")}


@cache
def overlay():
    """The six files, by path within the package."""
    fork = sources("0.20.2")
    registry, platform = "v1/attention/backends/registry.py", "platforms/cuda.py"
    backend = "vllm.v1.attention.backends.mla.triton_mla_sparse.TritonMLASparseBackend"
    before, last, after = fork[platform].rpartition("Enum.TRITON_MLA,\n")
    return {
        **{path: textwrap.dedent(text).lstrip() for path, text in NEW_FILES.items()},
        registry: _sub(r"    TRITON_MLA = .*\n", rf'\g<0>    TRITON_MLA_SPARSE = "{backend}"\n', fork[registry]),
        platform: f"{before}{last}{' ' * 16}AttentionBackendEnum.TRITON_MLA_SPARSE,\n{after}",
        INDEXER: _with_fallback(fork[INDEXER]),
    }


def _with_fallback(text):
    for kernel in ("mqa_logits", "paged_mqa_logits"):
        either = f"if hopper_kernels:\n{{inner}}\nelse:\n    logits = fp8_{kernel}_triton(kv_cache, weights)"
        text = _restate(text, f"logits = fp8_fp4_{kernel}(", either)
    text = _restate(text, "if has_prefill:", "hopper_kernels = is_deep_gemm_supported()\n{same}")
    text = _restate(
        text,
        "if current_platform.is_cuda() and not has_deep_gemm():",
        "# No longer fatal.\nif not is_deep_gemm_supported() and current_platform.is_cuda():\n    logger.warning_once("
        "'DeepGEMM not supported on this platform; using Triton fallback for sparse attention indexer.')",
    )
    # As in the real one, the ROCm path asks for a name that 0.23.0 no longer has. An A100 never gets there.
    gone = "from vllm.v1.attention.ops.rocm_aiter_mla_sparse import rocm_aiter_sparse_attn_indexer_native"
    text = _restate(text, "assert isinstance(q_quant, torch.Tensor)", "{same}\n" + gone)
    kernels = "from vllm.v1.attention.ops.mqa_logits_triton import fp8_mqa_logits_triton, fp8_paged_mqa_logits_triton"
    text = _restate(text, "from vllm.v1.attention.ops.common import", "{same}\n" + kernels)
    return _sub("has_deep_gemm,", "is_deep_gemm_supported,", text)


def _restate(text, opening, template):
    """Replace the statement that starts with `opening`; the template may hold it as {same}, or indented as {inner}."""
    lines = text.split("\n")
    statements = (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.stmt))
    (node,) = (node for node in statements if lines[node.lineno - 1].lstrip().startswith(opening))
    span = slice(node.lineno - 1, node.end_lineno)
    same = textwrap.dedent("\n".join(lines[span]))
    new = template.format(same=same, inner=textwrap.indent(same, "    "))
    lines[span] = [textwrap.indent(new, " " * node.col_offset)]
    return "\n".join(lines)


def _sub(pattern, replacement, text):
    text, count = re.subn(pattern, replacement, text)
    assert count == 1, pattern
    return text


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).unlink(missing_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def tarball(path, files=None):
    """The overlay as people pass it round."""
    with tarfile.open(path, "w:gz") as archive:
        for name, text in (files or overlay()).items():
            member = tarfile.TarInfo(f"vllm/{name}")
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return path


def git(repository, *arguments):
    settings = ["user.name=Test", "user.email=test@localhost", "commit.gpgSign=false", "gc.auto=0"]
    command = ["git", "-C", repository, *(part for it in settings for part in ("-c", it)), *arguments]
    return subprocess.check_output(command, text=True).strip()


def commit(repository, ref, parent, files):
    """Point `ref` at a child of `parent` with `files` written. Gives the commit."""
    git(repository, "read-tree", parent)
    with tempfile.TemporaryDirectory() as scratch:
        git(repository, "--work-tree", write(Path(scratch), files), "add", "--force", "--", *files)
    return _record(repository, ref, parent)


def _record(repository, ref, parent):
    made = git(repository, "commit-tree", git(repository, "write-tree"), "-m", ref, *(["-p", parent] if parent else []))
    git(repository, "update-ref", ref, made)
    return made


def repository(path, versions=("0.20.2", "0.23.0")):
    """A bare repository with a tag vVERSION for each release, and the pull request, in two commits, at REF."""
    path.mkdir(parents=True)
    git(path, "init", "--quiet", "--bare")
    for setting in ("core.compression", "pack.window"):  # spares the processor
        git(path, "config", setting, "0")
    parent = None
    for version in versions:
        git(path, "--work-tree", release(version), "add", "--all", "--force", "--", ".", ":!vllm/_version.py")
        parent = _record(path, f"refs/tags/v{version}", parent)
    backend = commit(path, REF, "v0.20.2", {f"vllm/{name}": text for name, text in overlay().items()})
    commit(path, REF, backend, {STUB: "// A stub.\n", "tests/test_stand_in.py": "assert True\n"})
    return path
