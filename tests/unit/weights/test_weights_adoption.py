import os
import shutil
from pathlib import Path

import pytest
from ansible_collections.glm_fleet.ampere.plugins.module_utils.errors import FleetError
from huggingface_hub import snapshot_download

from tests.standins.hub import GLM_REPO
from tests.unit.weights.trees import SHARD_2, flip_last_byte, times, touch, write_tree

both_ways = pytest.mark.parametrize("offline", [False, True])


@pytest.fixture
def plain(tmp_path, files):
    return write_tree(tmp_path / "a copy", files)


@pytest.fixture
def cached(tmp_path, hub):
    """A snapshot in a cache that the real client wrote."""
    return Path(snapshot_download(GLM_REPO, endpoint=hub.url, cache_dir=tmp_path / "home/hub"))


@both_ways
def test_a_directory_is_hashed_once_and_left_alone(snapshot, hub, plain, files, hashed, offline):
    before = times(plain)
    first = snapshot(source=plain, offline=offline)
    assert (first["changed"], first["path"], first["config"]["has_mtp_layer"]) == (True, str(plain), True)
    assert first["revision"].startswith("content-") if offline else first["revision"] == hub.commit
    assert bool(hub.requests) != offline
    hub.requests.clear()
    for again in (snapshot(source=plain, offline=offline), snapshot(source=plain, offline=True)):
        assert (again["changed"], again["revision"]) == (False, first["revision"])
    assert (sorted(hashed), hub.requests, hub.downloads, times(plain)) == (sorted(files), [], [], before)


@both_ways
@pytest.mark.parametrize("level", range(5))
def test_a_cache_is_found_at_any_level(snapshot, hub, cached, level, offline):
    source = [cached, *cached.parents][level]
    before = times(source)
    result = snapshot(source=source, offline=offline)
    assert (result["path"], result["revision"]) == (str(cached), hub.commit)
    assert not snapshot(source=source, offline=offline)["changed"]
    assert times(source) == before


@both_ways
@pytest.mark.parametrize("name", [SHARD_2, "tokenizer_config.json"])
def test_a_damaged_blob_is_found(snapshot, cached, offline, name):
    flip_last_byte(cached / name)
    with pytest.raises(FleetError, match=f"these files are not what .*: {name}"):
        snapshot(source=cached.parents[2], offline=offline)


def test_a_cache_that_moves_on_is_followed_only_on_request(snapshot, hub, cached, files):
    cache = cached.parents[2]
    snapshot(source=cache, offline=True)
    newer = hub.publish(GLM_REPO, {**files, "vocab.json": b"{}"})
    snapshot_download(GLM_REPO, endpoint=hub.url, cache_dir=cache)
    assert snapshot(source=cache, offline=True)["revision"] == hub.commit
    assert snapshot(source=cache, offline=True, update=True)["revision"] == newer


def test_a_cache_without_the_revision_says_what_it_holds(snapshot, hub, cached):
    with pytest.raises(FleetError, match=f"no snapshot for v2. It holds {hub.commit}"):
        snapshot(source=cached.parents[2], revision="v2", offline=True)


def test_a_directory_is_held_to_the_hubs_hashes(snapshot, plain):
    flip_last_byte(plain / SHARD_2)
    with pytest.raises(FleetError, match=f"not what the Hub lists .*: {SHARD_2}"):
        snapshot(source=plain)


def test_documents_may_be_missing(snapshot, hub, plain, files):
    hub.publish(GLM_REPO, {**files, "README.md": b"x", ".gitattributes": b"y"})
    assert snapshot(source=plain)["present"]


def test_a_later_change_is_refused_until_it_is_accepted(snapshot, plain):
    first = snapshot(source=plain, offline=True)
    touch(plain / SHARD_2)
    assert not snapshot(source=plain, offline=True)["changed"]
    flip_last_byte(plain / SHARD_2)
    for _run in range(2):
        with pytest.raises(FleetError, match=f"not what it held when adopted: {SHARD_2}"):
            snapshot(source=plain, offline=True)
    accepted = snapshot(source=plain, offline=True, update=True)
    assert accepted["changed"]
    assert accepted["revision"] != first["revision"]


def test_equal_directories_get_equal_revisions(snapshot, plain, tmp_path):
    other = write_tree(shutil.copytree(plain, tmp_path / "other"), {".cache/huggingface/x.lock": b""})
    assert snapshot(source=plain, offline=True)["revision"] == snapshot(source=other, offline=True)["revision"]


@both_ways
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (Path.unlink, f"lacks:? {SHARD_2}"),
        (lambda path: os.truncate(path, 200), f"{SHARD_2} is not a sound safetensors file"),
        (lambda path: path.write_text("version https://git-lfs.github.com/spec/v1\n"), "git lfs pull"),
    ],
)
def test_an_incomplete_copy_is_refused_before_any_hashing(snapshot, plain, files, hashed, spoil, message, offline):
    spoil(plain / SHARD_2)
    with pytest.raises(FleetError, match=message):
        snapshot(source=plain, offline=offline)
    assert not hashed
    assert snapshot(source=write_tree(plain, files), offline=offline)["present"]


@both_ways
def test_check_mode_foretells_an_adoption(snapshot, plain, dest, offline):
    foretold = snapshot(source=plain, offline=offline, check_mode=True)
    assert not dest.exists()
    assert foretold == snapshot(source=plain, offline=offline)


def test_a_wrong_source_is_named(snapshot, plain, tmp_path):
    with pytest.raises(FleetError, match="is not a directory on this host"):
        snapshot(source=tmp_path / "unmounted")
    with pytest.raises(FleetError, match=r"holds neither config\.json nor models--cyankiwi"):
        snapshot(source=tmp_path)
    with pytest.raises(FleetError, match="lies in the source"):
        snapshot(source=plain, dest=plain / "manifests")
