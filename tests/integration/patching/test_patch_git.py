import io
import zipfile

import pytest
from ansible_collections.glm_fleet.ampere.plugins.module_utils.errors import FleetError
from ansible_collections.glm_fleet.ampere.plugins.module_utils.patching import cherry_pick, overlay, recipe
from ansible_collections.glm_fleet.ampere.plugins.module_utils.patching.analysis import patch_problems
from ansible_collections.glm_fleet.ampere.plugins.module_utils.patching.git import Revision
from ansible_collections.glm_fleet.ampere.plugins.module_utils.patching.package import read_package

from tests.standins import pull_request
from tests.standins.pull_request import REF, commit, git, sources

INDEXER = f"vllm/{recipe.INDEXER}"


@pytest.fixture(scope="module")
def upstream(tmp_path_factory):
    return pull_request.repository(tmp_path_factory.mktemp("git") / "up stream", ("0.20.2", "0.23.0", "0.24.0"))


@pytest.fixture
def pick(upstream, tmp_path):
    def prepare(base, change=REF, resolution=None):
        url = str(upstream)
        cherry_pick.prepare(tmp_path / "source", Revision(url, base), Revision(url, change), resolution)
        return tmp_path / "source"

    return prepare


def test_overlay_from_a_pinned_ref(upstream):
    head = git(upstream, "rev-parse", REF)
    assert overlay.fetch(Revision(str(upstream), REF, head)) == (pull_request.overlay(), head)


def test_a_moved_ref_is_refused_and_the_old_commit_still_serves(upstream):
    old = git(upstream, "rev-parse", REF)
    new = commit(upstream, "refs/heads/moved", old, {f"vllm/{recipe.ADDED[1]}": "changed = True\n"})
    with pytest.raises(FleetError, match=f"has moved: it is at {new}, not at the pinned {old}"):
        overlay.fetch(Revision(str(upstream), "moved", old))
    assert overlay.fetch(Revision(str(upstream), old)) == (pull_request.overlay(), old)


@pytest.mark.parametrize(("ref", "message"), [("v9", "Cannot fetch v9"), ("v0.23.0", "has no plain file")])
def test_a_ref_without_the_overlay(upstream, ref, message):
    with pytest.raises(FleetError, match=message):
        overlay.fetch(Revision(str(upstream), ref))


def test_plain_git_meets_the_known_conflict(upstream):
    with pytest.raises(Exception, match="exit status 1") as failure:
        git(upstream, "merge-tree", "--write-tree", "--name-only", "--no-messages", "v0.23.0", f"{REF}~")
    assert failure.value.output.split()[1:] == [INDEXER]


@pytest.mark.parametrize("version", ["0.23.0", "0.24.0"])
def test_cherry_pick(pick, version):
    source = pick(f"v{version}")
    files = read_package(source / "vllm")
    assert patch_problems(files) == []
    changed = git(source, "diff", "--name-only", "HEAD~").split()
    assert set(changed) == {f"vllm/{path}" for path in recipe.OVERLAY + recipe.FIXED}
    assert git(source, "status", "--porcelain") == ""
    with zipfile.ZipFile(io.BytesIO(cherry_pick.archive(source))) as archive:
        assert archive.read(INDEXER).decode() == files[recipe.INDEXER]
        assert "setup.py" in archive.namelist() and pull_request.STUB not in archive.namelist()
    # Every line of the base survives, but for the error that became a warning.
    kept = {line.strip() for line in files[recipe.INDEXER].split("\n")}
    lost = [line for line in sources(version)[recipe.INDEXER].split("\n") if line.strip() not in kept]
    assert all(word in "".join(lost) for word in ("has_deep_gemm", "requires DeepGEMM")) and len(lost) <= 4

    swapped = files[recipe.INDEXER].replace("if current_platform.is_xpu():", "if hopper_kernels:")
    assert "reaches xpu_fp8_mqa_logits" in patch_problems({recipe.INDEXER: swapped})[0]


def test_another_conflict_stops_until_it_is_resolved(upstream, pick, tmp_path):
    commit(upstream, "refs/heads/clash", REF, {"vllm/envs.py": "clash = True\n"})
    with pytest.raises(FleetError, match="not known") as failure:
        pick("v0.23.0", "clash")
    assert failure.value.details["problems"] == ["vllm/envs.py"]
    assert list(tmp_path.iterdir()) == []
    mine = sources("0.23.0")["envs.py"] + "clash = True\n"
    assert (pick("v0.23.0", "clash", {"envs.py": mine}) / "vllm/envs.py").read_text() == mine


def test_an_unknown_conflict_in_the_indexer_is_not_guessed_at(upstream, pick):
    newer = sources("0.23.0")[recipe.INDEXER].replace("clean_logits=False", "clean_logits=True")
    commit(upstream, "refs/heads/newer", "v0.23.0", {INDEXER: newer})
    with pytest.raises(FleetError, match=f"not known(.|\n)*{INDEXER}"):
        pick("newer")


def test_a_bad_resolution_is_refused(pick, tmp_path):
    with pytest.raises(FleetError, match="raises without DeepGEMM"):
        pick("v0.23.0", resolution={recipe.INDEXER: sources("0.23.0")[recipe.INDEXER]})
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(("base", "reason"), [(REF, r"own branch.*0\.20\.2rc1"), ("v0.20.2", "cannot load GLM-5.2")])
def test_an_old_base_is_refused(pick, base, reason):
    with pytest.raises(FleetError, match=reason):
        pick(base)


def test_other_compiled_code_is_refused(upstream, pick):
    commit(upstream, "refs/heads/cuda", REF, {"csrc/new.cu": "// New.\n"})
    with pytest.raises(FleetError, match=r"Python only.*\n- csrc/new\.cu$"):
        pick("v0.23.0", "cuda")
