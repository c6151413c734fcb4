"""Make a source tree of vLLM: a pinned base, the pull request's commits, and the two Ampere fixes."""

from __future__ import annotations

import re
import shutil
import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ..errors import FleetError
from . import conflict
from .analysis import MARLIN_MOE, MODEL, refuse, too_old
from .git import Repository, Revision
from .package import patch
from .recipe import INDEXER, Sources

# The CUDA stub, and what is never installed.
DROPPED = re.compile(r"csrc/.*/nvfp4_quant_entry\.cu|(benchmarks|docs|examples|tests|tools|\.\w+)/.*|.*\.md")
UNUSED = re.compile(r"benchmarks|csrc|docs|examples|tests|\..*")


class Picked(NamedTuple):
    base: str
    pull_request: str


def prepare(dest: Path, base: Revision, pull_request: Revision, resolution: Sources | None = None) -> Picked:
    """Create `dest`, whole or not at all. `resolution` holds finished files, by path within the package."""
    if dest.exists():
        raise FleetError(f"{dest} exists already. Name a directory that does not.")
    scratch = dest.with_name(f".{dest.name}.partial")
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        repository = Repository(scratch)
        picked = Picked(repository.fetch(base), repository.fetch(pull_request))
        fork = _fork_point(repository, picked, base)
        repository.text("checkout", "--quiet", "--detach", picked.base)
        _pick(repository, _net_change(repository, fork, picked.pull_request), resolution or {})
        patch(scratch / "vllm", {})
        repository.text("add", "--all")
        repository.text("commit", "--quiet", "--allow-empty", "--message", f"Cherry-pick {picked.pull_request}")
        scratch.rename(dest)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    return picked


def archive(source: Path) -> bytes:
    """What installing a prepared tree takes, as a zip archive."""
    repository = Repository(source)
    needed = [name for name in repository.paths("ls-tree", "--name-only", "HEAD") if not UNUSED.fullmatch(name)]
    packed = source.absolute() / ".git/source.zip"
    repository.text("archive", "--output", str(packed), "HEAD", "--", *needed)
    return packed.read_bytes()


def _fork_point(repository: Repository, picked: Picked, base: Revision) -> str:
    found = {path: repository.read(f"{picked.base}:vllm/{path}") for path in (MODEL, MARLIN_MOE)}
    old = list(too_old({path: data.decode() for path, data in found.items() if data}))
    if old and picked.base == picked.pull_request:
        raise FleetError(
            f"The base {base.ref} is the pull request's own branch. That gives vLLM 0.20.2rc1, which cannot load "
            "GLM-5.2: it has neither shared indexers nor asymmetric INT4 experts. Use the base v0.23.0."
        )
    refuse(old, f"The base {base.ref} cannot load GLM-5.2:")
    fork = repository.run("merge-base", picked.base, picked.pull_request).stdout.decode().strip()
    if not fork:
        raise FleetError(f"The base {base.ref} and the pull request share no history. Use clones that are not shallow.")
    return fork


def _net_change(repository: Repository, fork: str, head: str) -> str:
    """The pull request's commits as one: a conflict then comes once, and its merges from main do no harm."""
    changed = repository.paths("diff-tree", "-r", "--name-only", fork, head)
    dropped = [path for path in changed if DROPPED.fullmatch(path)]
    refuse(
        [path for path in changed if path not in dropped and not re.fullmatch(r"vllm/.*\.py", path)],
        "The binaries come from a wheel, so the change must be Python only, within vllm/. Use a ref that leaves alone",
    )
    repository.text("read-tree", head)
    if dropped:
        repository.text("reset", "--quiet", fork, "--", *dropped)
    tree = repository.text("write-tree")
    repository.text("reset", "--quiet")
    return repository.text("commit-tree", tree, "-p", fork, "-m", "The pull request")


def _pick(repository: Repository, change: str, resolution: Sources) -> None:
    done = repository.run("cherry-pick", "--no-commit", change)
    conflicts = repository.paths("diff-files", "--name-only", "--diff-filter=U")
    if done.returncode and not conflicts:
        raise FleetError(f"git cherry-pick failed: {done.stderr.decode(errors='replace')} Mend that and run again.")
    resolved = {f"vllm/{path}": text for path, text in resolution.items()}
    known = f"vllm/{INDEXER}"
    if known in conflicts and known not in resolved:
        ancestor, base, theirs = ((repository.read(f":{stage}:{known}") or b"").decode() for stage in (1, 2, 3))
        if text := conflict.resolve(ancestor, base, theirs, partial(_merge, repository)):
            resolved[known] = text
    refuse(
        sorted(set(conflicts) - set(resolved)),
        "The pull request conflicts with this base in a way that is not known. Use the base v0.23.0, "
        "or supply a resolution in vllm_runtime_resolution: a directory or tarball with the finished text of",
    )
    refuse(
        [path for path in resolved if not (repository.path / path).is_file()],
        "The resolution holds files that are in neither the base nor the pull request. Mend these paths:",
    )
    for path, text in resolved.items():
        (repository.path / path).unlink()
        (repository.path / path).write_bytes(text.encode())


def _merge(repository: Repository, *versions: str) -> str | None:
    with tempfile.TemporaryDirectory(dir=repository.path / ".git") as scratch:
        files = [Path(scratch, str(number)).absolute() for number in range(len(versions))]
        for file, text in zip(files, versions):
            file.write_bytes(text.encode())
        done = repository.run("merge-file", "--stdout", *map(str, files))
    return None if done.returncode else done.stdout.decode()
