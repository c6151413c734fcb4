"""The fleet's table, its JSON and the failure limit, through real ansible-playbook."""

import json
import re

import pytest

from tests.playbooks import LOCAL, playbook
from tests.standins import nvidia_smi
from tests.support import CHECKOUT, free_port


@pytest.fixture
def play(tmp_path):
    nvidia_smi.install(tmp_path)
    shared = {
        **LOCAL,
        "vllm_release_root": str(tmp_path / "root"),
        "vllm_serve_port": free_port(),
        "gpu_preflight_json": "the report.json",
        "gpu_preflight_waive": "disk, compiler, shared_memory, linger",  # these depend on the machine
    }
    hosts = {
        "greedy": {"vllm_serve_options": {"max_model_len": "256K"}},
        "sound": {},
        "mistyped": {"vllm_release_profile": "glm"},
        "silent": {"ansible_connection": "ssh", "ansible_host": "127.0.0.1", "ansible_port": free_port()},
    }
    (tmp_path / "hosts.json").write_text(json.dumps({"vllm_hosts": {"hosts": hosts, "vars": shared}}))

    def run(name, *arguments):
        settings = {"cwd": tmp_path, "programs": tmp_path, "ANSIBLE_CONFIG": f"{CHECKOUT}/ansible.cfg"}
        done = playbook("-i", "hosts.json", CHECKOUT / name, *arguments, **settings)
        assert done.returncode, done.stdout
        return re.sub(" +", " ", done.stdout), json.loads((tmp_path / "the report.json").read_text())["hosts"]

    return run


def test_one_table_holds_every_host_and_the_sound_one_goes_on(play):
    output, hosts = play("playbooks/preflight.yml")
    assert output.count("HOST READY RESULT") == 1
    assert re.search(r"sound yes \w+ 8 x NVIDIA A100-SXM4-80GB 123,392 3.8", output)
    assert re.search(r"greedy no fail .* fail: capacity", output)
    assert re.search(r"sound : .* failed=0", output) and re.search(r"silent : .* unreachable=1", output)
    assert [name for name, host in hosts.items() if host["ready"]] == ["sound"]
    assert hosts["silent"]["result"] == "unreachable"
    assert "There is no profile" in hosts["mistyped"]["error"]


def test_past_the_failure_limit_no_host_is_touched(play, tmp_path):
    output, _report = play("playbooks/stage.yml", "-l", "sound,silent", "-e", "gpu_preflight_max_fail_percentage=49%")
    assert "1 of 2 hosts are not ready" in output
    assert not (tmp_path / "root").exists()


def test_a_fleet_that_never_answers_is_reported_too(play):
    assert play("playbooks/preflight.yml", "-l", "silent")[1]["silent"]["result"] == "unreachable"
