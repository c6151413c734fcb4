import errno
import json
import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from ansible_collections.glm_fleet.ampere.plugins.module_utils.errors import FleetError
from ansible_collections.glm_fleet.ampere.plugins.module_utils.weights import hub as client

from tests.standins.hub import GLM_REPO, Hub, glm_files, safetensors
from tests.unit.weights.trees import INDEX, SHARD_1, SHARD_2, SHARD_3, flip_last_byte, read_tree, times, touch


def test_downloads_every_page_of_the_listing(snapshot, hub, files):
    result = snapshot()
    assert read_tree(result["path"]) == files
    assert (result["changed"], result["present"], result["revision"]) == (True, True, hub.commit)
    assert result["size_bytes"] == sum(map(len, files.values()))
    assert result["config"] == {
        "has_remote_code": False,
        "attention_heads": 64,
        "max_context": 1048576,
        "has_mtp_layer": True,
    }


def test_an_unchanged_run_only_stats(snapshot, hub, dest, hashed):
    first, before = snapshot(), times(dest)
    hub.requests.clear()
    second = snapshot()
    assert not second["changed"]
    assert [second[key] for key in ("path", "config")] == [first[key] for key in ("path", "config")]
    assert (hub.requests, hashed, times(dest)) == ([], [], before)


def test_a_touched_file_is_hashed_once_and_kept(snapshot, hashed):
    touch(Path(snapshot()["path"], SHARD_2))
    assert not snapshot()["changed"]
    assert not snapshot()["changed"]
    assert hashed == [SHARD_2]


@pytest.mark.parametrize("name", [SHARD_2, "config.json"])
@pytest.mark.parametrize("spoil", [flip_last_byte, Path.unlink, lambda path: os.truncate(path, 9)])
def test_repairs_only_what_is_bad(snapshot, hub, files, name, spoil):
    path = Path(snapshot()["path"])
    spoil(path / name)
    hub.downloads.clear()
    assert snapshot(check_mode=True)["downloaded"] == [name]
    with pytest.raises(FleetError, match=f"missing or damaged: {name}. The run is offline"):
        snapshot(offline=True)
    assert snapshot()["changed"]
    assert (hub.downloads, read_tree(path)) == ([(name, 0)], files)


def test_a_lost_manifest_costs_no_download(snapshot, dest):
    snapshot()
    shutil.rmtree(next(dest.glob("*/manifests")))
    assert snapshot()["downloaded"] == []


def test_a_manifest_from_a_newer_release_is_refused(snapshot, dest):
    snapshot()
    next(dest.glob("*/manifests/*.json")).write_text('{"format": 2}')
    with pytest.raises(FleetError, match="has format 2"):
        snapshot()


def test_a_branch_stays_pinned_and_an_update_fetches_only_what_changed(snapshot, hub, files):
    old = snapshot()
    newer = {**files, "tokenizer_config.json": b"{}"}
    commit = hub.publish(GLM_REPO, newer)
    assert snapshot()["revision"] == hub.commit
    assert snapshot(update=True, check_mode=True)["downloaded"] == ["tokenizer_config.json"]
    new = snapshot(update=True)
    assert (new["revision"], new["downloaded"]) == (commit, ["tokenizer_config.json"])
    assert new["diff"]["before"] == f"revision {hub.commit}\n"
    assert (read_tree(old["path"]), read_tree(new["path"])) == (files, newer)
    assert Path(new["path"], SHARD_1).samefile(Path(old["path"], SHARD_1))
    assert snapshot(resolve_only=True) == {"changed": False, "revision": commit, "pinned": True}
    assert not snapshot(update=True)["changed"]


def test_an_update_does_not_reuse_a_damaged_file(snapshot, hub, files):
    flip_last_byte(Path(snapshot()["path"], SHARD_1))
    hub.publish(GLM_REPO, {**files, "README.md": b"new"})
    assert snapshot(update=True)["downloaded"] == ["README.md", SHARD_1]


def test_an_update_works_without_hard_links(snapshot, hub, files, monkeypatch):
    def refuse(*_):
        raise PermissionError(errno.EPERM, "no links here")

    snapshot()
    hub.publish(GLM_REPO, newer := {**files, "README.md": b""})
    monkeypatch.setattr(os, "link", refuse)
    assert read_tree(snapshot(update=True)["path"]) == newer


def test_a_failed_update_keeps_the_old_pin(snapshot, hub, files):
    snapshot()
    hub.publish(GLM_REPO, {**files, SHARD_2: files[SHARD_2][:-1]})
    with pytest.raises(FleetError):
        snapshot(update=True)
    assert snapshot()["revision"] == hub.commit


def test_an_interrupted_first_download_ends_on_its_own_commit(snapshot, hub, files):
    hub.inject("500", SHARD_2, times=99)
    with pytest.raises(FleetError, match=f"Could not get {SHARD_2} .*HTTP 500"):
        snapshot()
    hub.heal()
    hub.publish(GLM_REPO, {**files, "README.md": b"new"})
    result = snapshot()
    assert (result["revision"], result["downloaded"]) == (hub.commit, [SHARD_2])


def test_a_given_commit_becomes_the_pin(snapshot, hub, files):
    hub.publish(GLM_REPO, {**files, "README.md": b"new"})
    assert snapshot(commit=hub.commit)["revision"] == hub.commit
    assert snapshot()["revision"] == hub.commit
    assert not snapshot(revision=f" {hub.commit.upper()}\r\n")["changed"]


def test_patterns_choose_the_files(snapshot, hub, files):
    hub.publish(GLM_REPO, {**files, "onnx/model.onnx": b"x", "docs/a b#é.txt": b"y"}, branch="refs/pr/1")
    result = snapshot(revision="refs/pr/1", include=["*.json", "*.safetensors", "*.onnx"], exclude=["onnx/"])
    assert read_tree(result["path"]) == files
    assert snapshot(revision="refs/pr/1")["downloaded"] == ["docs/a b#é.txt", "onnx/model.onnx"]


def test_check_mode_writes_nothing(snapshot, hub, dest, files):
    result = snapshot(check_mode=True)
    assert (result["changed"], result["present"], result["config"]) == (True, False, None)
    assert result["downloaded"] == sorted(files)
    assert SHARD_1 in result["diff"]["after"]
    assert not dest.exists()
    assert not hub.downloads


def test_the_umask_does_not_hide_the_files(snapshot, dest):
    umask = os.umask(0o077)
    try:
        snapshot()
    finally:
        os.umask(umask)
    assert {path.stat().st_mode & 0o777 for path in [dest, *dest.rglob("*")]} == {0o644, 0o755}


@pytest.mark.parametrize(
    ("fault", "match"),
    [("cut", SHARD_2), ("corrupt", SHARD_2), ("corrupt", "/config.json"), ("503", SHARD_2), ("502", "/tree/")],
)
def test_a_passing_fault_is_overcome(snapshot, hub, files, fault, match):
    hub.inject(fault, match)
    assert read_tree(snapshot()["path"]) == files
    assert hub.take_fault(match, of_body=not fault.isdigit()) is None, "the fault never struck"


def test_a_file_that_keeps_arriving_damaged_never_gets_its_name(snapshot, hub, dest):
    hub.inject("corrupt", SHARD_2, times=99)
    with pytest.raises(FleetError, match=f"{SHARD_2} arrived damaged 3 times"):
        snapshot()
    assert not list(dest.rglob(SHARD_2))


@pytest.mark.parametrize(
    ("held", "fault", "starts"),
    [
        (lambda data: data[:1000], None, [1000]),
        (lambda data: data, None, []),
        (lambda data: b"x" * 1000, None, [1000, 0]),
        (lambda data: data + b"x", None, [0]),
        (lambda data: data[:1000], "no-range", None),
    ],
)
def test_a_partial_file_is_carried_on_but_not_trusted(snapshot, hub, dest, files, held, fault, starts):
    hub.inject("500", SHARD_2, times=99)
    with pytest.raises(FleetError):
        snapshot()
    hub.heal()
    hub.downloads.clear()
    (part,) = dest.glob("*/incoming/*.part")
    part.write_bytes(held(files[SHARD_2]))
    if fault:
        hub.inject(fault)
    assert read_tree(snapshot()["path"]) == files
    assert fault or [start for _name, start in hub.downloads] == starts
    assert not list(dest.glob("*/incoming"))


def test_a_broken_xet_gives_way_to_plain_http(snapshot, hub, files, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_XET", False)
    hub.offers_xet = True
    result = snapshot()
    assert read_tree(result["path"]) == files
    assert "Xet failed" in result["warnings"][0]


def test_what_the_client_fetches_for_xet_is_checked_and_placed(snapshot, hub, files, monkeypatch):
    """The stand-in has no Xet service, so hf_hub_download takes its plain route."""
    monkeypatch.setattr(client.Hub, "_offers_xet", lambda *_: True)
    hub.inject("corrupt", SHARD_2)
    result = snapshot()
    assert (read_tree(result["path"]), result["warnings"]) == (files, [])
    assert hub.downloads.count((SHARD_2, 0)) == 2


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda files: {SHARD_2: files[SHARD_2][:-1]}, f"{SHARD_2} is not a sound .* describes 4096 bytes .* 4095"),
        (lambda files: {SHARD_2: safetensors({"other": b"1"})}, f"not in their shards: model.layers.77.* in {SHARD_2}"),
        (lambda files: {INDEX: b'{"weight_map": {"a": "../b"}}'}, "names shards that the snapshot lacks: ../b"),
        (lambda files: {INDEX: b"{}"}, "has no weight_map"),
        (lambda files: {"config.json": b"{"}, "config.json is not valid JSON"),
    ],
)
def test_a_model_that_was_published_broken_is_refused_every_time(snapshot, hub, files, spoil, message):
    hub.publish(GLM_REPO, {**files, **spoil(files)})
    for _run in range(2):
        with pytest.raises(FleetError, match=message):
            snapshot()
    assert len(hub.downloads) == len(files)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"repo": "nobody/nothing"}, "has no repository nobody/nothing, or it is private and no token was given"),
        ({"repo": "https://huggingface.co/a/b"}, "a name like owner/model is expected"),
        ({"repo": "../b"}, "a name like owner/model is expected"),
        ({"revision": "mian"}, "has no revision mian"),
        ({"revision": "0" * 40}, "has no revision 0000"),
        ({"revision": "../x"}, "Give a branch"),
        ({"commit": "abc"}, "all 40"),
        ({"dest": " "}, "destination is empty"),
        ({"endpoint": "mirror.example"}, "starts with https://"),
        ({"token": "hf_a b"}, "token holds a space"),
        ({"download_environment": "[1]"}, "must map variable names"),
        ({"include": ["*.gguf"]}, "No file of .* matches"),
        ({"offline": True}, "needs the Hub, and the run is offline"),
    ],
)
def test_bad_input_changes_nothing(snapshot, dest, params, message):
    with pytest.raises(FleetError, match=message):
        snapshot(**params)
    assert not dest.exists()


def test_patterns_that_drop_a_shard_are_refused(snapshot):
    with pytest.raises(FleetError, match=f"Of 3 shards, the snapshot lacks {SHARD_3}"):
        snapshot(exclude=[SHARD_3, INDEX])


@pytest.mark.parametrize(("gated", "message"), [(False, "it is private and "), (True, "is gated, and ")])
def test_a_token_is_asked_for(snapshot, hub, files, gated, message):
    hub.publish(GLM_REPO, files, token="hf_right", gated=gated)
    with pytest.raises(FleetError, match=message + "no token was given"):
        snapshot()
    with pytest.raises(FleetError, match=message + "the token that was given may not read it"):
        snapshot(token="hf_wrong")
    assert read_tree(snapshot(token="hf_right\r\n")["path"]) == files


@pytest.mark.parametrize("name", ["../../outside", "/outside", "a/../../b", "a//b", "a\nb"])
def test_a_listing_cannot_leave_the_snapshot(snapshot, hub, dest, files, name):
    hub.publish(GLM_REPO, {**files, name: b"x"})
    with pytest.raises(FleetError, match="only plain paths inside the snapshot"):
        snapshot()
    assert not dest.exists()


def test_a_listing_without_hashes_is_refused(snapshot, hub):
    hub.repositories[GLM_REPO].listings[hub.commit][SHARD_1]["lfs"]["oid"] = "*" * 64
    with pytest.raises(FleetError, match=f"no hash for {SHARD_1}"):
        snapshot()


@pytest.mark.parametrize("check_mode", [False, True])
def test_space_is_checked_before_the_first_byte(snapshot, hub, check_mode):
    hub.repositories[GLM_REPO].listings[hub.commit][SHARD_1]["size"] = 10**18
    with pytest.raises(FleetError, match=r"needs 1,000,000,000.0 GB more in .*my models, which has .* free"):
        snapshot(check_mode=check_mode)
    assert not hub.downloads
    assert not snapshot(resolve_only=True)["pinned"]


def test_a_disk_that_fills_later_is_named(snapshot, hub, dest, files, monkeypatch):
    def open_full(path, mode="r", *args, real=Path.open, **options):
        return real(Path("/dev/full") if mode == "ab" else path, mode, *args, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", open_full)
        with pytest.raises(FleetError, match="ran out of space"):
            snapshot()
    assert read_tree(snapshot()["path"]) == files


def test_an_unreachable_hub_is_named(snapshot):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(FleetError, match=r"Could not get .* from http://127.0.0.1:.*refused"):
            snapshot(endpoint=f"http://127.0.0.1:{closed.getsockname()[1]}")


def test_an_untrusted_certificate_is_named(snapshot, tmp_path):
    pem = tmp_path / "hub.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=hub -keyout - -out -"
    pem.write_bytes(subprocess.run(command.split(), check=True, capture_output=True).stdout)
    with Hub(certificate=pem) as secure, pytest.raises(FleetError, match=r"is not trusted.*SSL_CERT_FILE"):
        snapshot(endpoint=secure.url)


def test_a_declared_mtp_layer_must_be_in_the_shards(snapshot, hub):
    files = glm_files(shards=3, mtp=False)
    config = {**json.loads(files["config.json"]), "auto_map": {"AutoModel": "code.Model"}}
    hub.publish(GLM_REPO, {**files, "config.json": json.dumps(config).encode()})
    facts = snapshot()["config"]
    assert (facts["has_mtp_layer"], facts["has_remote_code"]) == (False, True)
