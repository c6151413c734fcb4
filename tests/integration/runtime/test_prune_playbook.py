"""prune.yml through real ansible-playbook, on two hosts that share a root."""

import getpass
import json
import re
from pathlib import Path

from tests.playbooks import LOCAL, playbook


def test_what_the_role_would_stage_stays_and_the_rest_goes(tmp_path):
    def play(*arguments):
        done = playbook("-i", tmp_path / "hosts.json", *arguments)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    shared = {
        **LOCAL,
        "vllm_release_root": str(tmp_path / "a root"),
        "vllm_release_user": getpass.getuser(),
    }
    hosts = {"gpu-01": {}, "gpu-02": {"vllm_runtime_recipe": "stock"}}
    (tmp_path / "hosts.json").write_text(json.dumps({"vllm_hosts": {"hosts": hosts, "vars": shared}}))
    stage = {"hosts": "all", "gather_facts": False, "roles": ["glm_fleet.ampere.vllm_runtime"]}
    (tmp_path / "stage.yml").write_text(json.dumps([stage]))
    staged = set(map(Path, re.findall(r"^\+(.*): ready", play(tmp_path / "stage.yml", "--check", "--diff"), re.M)))
    old = tmp_path / "a root/runtimes/0123456789ab"
    for home in (*staged, old):
        home.mkdir(parents=True)
        (home / "file").write_text("12345")

    assert f"-{old} (5 bytes)" in play("playbooks/prune.yml", "--diff")
    assert len(staged) == 3 and set(tmp_path.glob("a root/*/*")) == staged
