"""The module as a process of its own, against the stand-in and the real Hub."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from tests.standins.hub import GLM_REPO, Hub, glm_files
from tests.unit.weights.trees import flip_last_byte, read_tree, write_tree

COLLECTIONS = Path(__file__).parents[3] / "collections"
MODULE = "ansible_collections.glm_fleet.ampere.plugins.modules.model_snapshot"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def start(python_options=(), **params):
    process = subprocess.Popen(
        [sys.executable, *python_options, "-m", MODULE],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT if python_options else None,
        env={**os.environ, "PYTHONPATH": str(COLLECTIONS)},
        text=True,
    )
    with process.stdin:
        json.dump({"ANSIBLE_MODULE_ARGS": {"repo": GLM_REPO, **params}}, process.stdin, default=str)
    return process


def output(process):
    with process:
        return process.stdout.read()


def run(**params):
    return json.loads(output(start(**params)))


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None, "the module ended first"
        time.sleep(0.002)


@pytest.fixture
def hub():
    with Hub() as hub:
        yield hub


def test_a_killed_download_carries_on_within_the_file(hub, tmp_path):
    hub.publish(GLM_REPO, files := glm_files(shards=1, shard_bytes=32 << 20))
    hub.inject("stall", "model-00001")
    with start(dest=tmp_path, endpoint=hub.url) as process:
        wait_until(
            lambda: any(part.stat().st_size >= 8 << 20 for part in tmp_path.glob("*/*/*.part") if hub.stalled.is_set()),
            process,
        )
        process.kill()
    assert not list(tmp_path.rglob("*.safetensors"))
    hub.downloads.clear()
    assert read_tree(run(dest=tmp_path, endpoint=hub.url)["path"]) == files
    assert dict(hub.downloads)["model-00001-of-00001.safetensors"] >= 8 << 20


def test_repeated_kills_leave_no_bad_file_and_lose_no_good_one(hub, tmp_path):
    commit = hub.publish(GLM_REPO, files := glm_files(shard_bytes=1 << 18))
    directory, held = tmp_path / GLM_REPO.replace("/", "--") / "snapshots" / commit, {}
    for requests in (1, 7, 12, 9):
        hub.downloads.clear()
        with start(dest=tmp_path, endpoint=hub.url) as process:
            wait_until(lambda requests=requests: len(hub.downloads) >= requests, process)
            process.kill()
        assert not set(held) & set(dict(hub.downloads))
        held = read_tree(directory)
        assert held.items() <= files.items()
    assert held
    assert run(dest=tmp_path, endpoint=hub.url)["downloaded"] == sorted(set(files) - set(held))
    assert read_tree(directory) == files


def test_two_runs_at_once_fetch_each_file_once(hub, tmp_path):
    hub.publish(GLM_REPO, files := glm_files())
    processes = [start(dest=tmp_path, endpoint=hub.url) for _run in range(2)]
    for result in map(json.loads, map(output, processes)):
        assert read_tree(result["path"]) == files
    assert sorted(name for name, _start in hub.downloads) == sorted(files)


def test_an_unchanged_run_does_not_import_the_client(hub, tmp_path):
    hub.publish(GLM_REPO, glm_files(shards=2))
    first, second = (output(start(["-X", "importtime"], dest=tmp_path, endpoint=hub.url)) for _run in range(2))
    assert "huggingface_hub" in first
    assert "huggingface_hub" not in second
    assert '"changed": false' in second


def test_a_private_authority_is_trusted_on_request(tmp_path):
    pem = tmp_path / "hub.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=hub -keyout - -out -"
    address = ["-addext", "subjectAltName=IP:127.0.0.1"]
    pem.write_bytes(subprocess.run([*command.split(), *address], check=True, capture_output=True).stdout)
    with Hub(certificate=pem) as hub:
        hub.publish(GLM_REPO, glm_files(shards=2))
        assert "is not trusted" in run(dest=tmp_path, endpoint=hub.url)["msg"]
        environment = json.dumps({"SSL_CERT_FILE": f"{pem}.absent"})
        assert "which is no file" in run(dest=tmp_path, endpoint=hub.url, download_environment=environment)["msg"]
        environment = json.dumps({"SSL_CERT_FILE": str(pem)})
        assert run(dest=tmp_path, endpoint=hub.url, download_environment=environment)["present"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another account")
def test_the_reader_must_be_able_to_read(hub):
    hub.publish(GLM_REPO, files := glm_files(shards=2))
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        top = Path(name)
        params = {"dest": top / "models", "endpoint": hub.url, "reader": "nobody"}
        source = write_tree(top / "copy", files)
        assert f"nobody cannot read {top}," in run(**params)["msg"]
        assert f"nobody cannot read {top}," in run(**params, source=source)["msg"]
        assert not hub.downloads
        top.chmod(0o755)
        assert run(**params)["present"]
        assert run(**params, source=source)["present"]
        (source / "config.json").chmod(0o600)
        assert f"nobody cannot read {source}/config.json" in run(**params, source=source)["msg"]


def test_the_real_hub(tmp_path):
    params = {"repo": SMOL, "include": ["config.json", "tokenizer.json", "model.safetensors"], "dest": tmp_path}
    first = run(**params)
    assert first.get("downloaded") == sorted(params["include"]), first
    assert first["config"] == {
        "has_remote_code": False,
        "attention_heads": 9,
        "max_context": 8192,
        "has_mtp_layer": False,
    }
    assert not run(**params, offline=True)["changed"]
    adopted = run(**{**params, "dest": tmp_path / "other"}, source=first["path"])
    assert (adopted["revision"], adopted["downloaded"]) == (first["revision"], [])
    flip_last_byte(Path(first["path"], "tokenizer.json"))
    assert run(**params)["downloaded"] == ["tokenizer.json"]
    assert "revision no-such-branch" in run(**params, revision="no-such-branch")["msg"]
