"""The weights of a bundle, under ansible-playbook. The scenario `airgap` writes a whole bundle and serves from it."""

import json
import os
import subprocess
import sys

from ansible_collections.glm_fleet.ampere.plugins.plugin_utils import progress

from tests.standins.hub import GLM_REPO, Hub, glm_files
from tests.support import CHECKOUT, make_plan, wait_for

TOKEN = "hf_a_secret_of_the_test"


def test_the_weights_come_with_the_inventorys_token_which_is_never_shown(tmp_path):
    with Hub() as hub:
        commit = hub.publish(GLM_REPO, glm_files(shards=1), token=TOKEN)
        plan = make_plan(tmp_path, vllm_release_bundle=str(tmp_path / "a bundle"), model_weights_endpoint=hub.url)
        variables = {"vaulted": TOKEN, "model_weights_token": "{{ vaulted }}", "model_weights_environment": {"A": 1}}
        argv = [sys.executable, "-m", "ansible", "adhoc", "localhost", "-vvv", "-e", json.dumps(variables)]
        argv += ["-m", "glm_fleet.ampere.release_bundle", "-a", json.dumps({"step": "download", "plan": plan})]
        done = subprocess.run(argv, cwd=CHECKOUT, input="", capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert TOKEN not in done.stdout + done.stderr
    assert list(tmp_path.glob(f"a bundle/models/*/snapshots/{commit}/config.json"))


def test_progress_counts_what_has_arrived_and_a_hard_link_once(tmp_path, monkeypatch, capsys):
    (tmp_path / "shard").write_bytes(os.urandom(2_000_000))
    (tmp_path / "twin").hardlink_to(tmp_path / "shard")
    with (tmp_path / "promised").open("w") as file:
        file.truncate(10**9)
    monkeypatch.setattr(progress, "REPORT_S", 0.01)
    with progress.reporting(tmp_path, lambda: progress.filling(tmp_path)):
        assert wait_for(lambda: capsys.readouterr().out).startswith(f"{tmp_path}: 2.0 MB so far")
