"""The real timer, on a host that is the controller of two others. The tests follow on from each other."""

import json
import shlex
import time

import pytest
from lab.hosts import Host
from lab.network import Lab
from lab.system import run, wait_for
from lab.testing import Server

KEY, PASSWORD, PROXY = "k3y-that-must-stay-secret", "the-vault-s-password", "http://me:proxy-s3cret@127.0.0.1:9"
FLEET = "/home/ops/the 100% fleet"
HOME = "/home/ops/.local/state/glm-fleet/glm-fleet"
COLLECTION = "/home/ops/.ansible/collections/ansible_collections/glm_fleet"
# The tests start most runs themselves, so that none falls between two steps.
SELDOM = "2199-01-01"
ALWAYS = "00:00-24:00"

control = Host(Lab.current(), "control")
one, two = Server("gpu1"), Server("gpu2")


def shell(command):
    """As the operator, who is logged in."""
    return run(
        "ssh", "-F", control.lab.ssh_config, "control", f"export PATH=~/ansible/bin:$PATH LANG=C.UTF-8; {command}"
    ).strip()


def play(name, *options, fails=False, **variables):
    argv = ["ansible-playbook", "-i", FLEET, f"glm_fleet.ampere.{name}", "-e", json.dumps(variables), *options]
    output = shell(f"{shlex.join(argv)} --vault-password-file=password 2>&1; echo status $?")
    print(output)
    assert output.endswith("status 0") != fails
    return " ".join(output.split())


def schedule(*options, fails=False, **settings):
    given = {"calendar": SELDOM, "keep": 3, "environment": {"FTP_PROXY": PROXY}, **settings}
    return play("schedule", *options, fails=fails, **{f"fleet_schedule_{k}": v for k, v in given.items()})


def summary():
    return json.loads(control.run(f"cat {HOME}/summary.json 2>/dev/null || echo null"))


def checked(found):
    """Whatever a run did, it left no secret behind."""
    print(control.run(f"cat {found['artifacts']}/stdout"), json.dumps(found, indent=1))
    kept = control.run(f"find {HOME}/artifacts {HOME}/*.prom -type f -exec cat {{}} +; journalctl -t glm-fleet")
    assert "PLAY RECAP" in kept
    assert [secret for secret in (KEY, PASSWORD, PROXY) if secret in kept] == []
    return found


def run_now():
    shell("systemctl --user start glm-fleet.service || true")
    found = checked(summary())
    assert shell("systemctl --user show --value --property=ExecMainStatus glm-fleet") == str(found["exit_status"])
    return found


def run_by_timer(**settings):
    """Install a timer that is due every few seconds, and let it start one run."""
    before = summary()
    schedule(calendar="*:*:0/5", **settings)
    wait_for("the timer to start a run", is_running)
    shell("systemctl --user stop glm-fleet.timer")
    wait_for("the run to end", lambda: not is_running(), timeout_s=600, every_s=2)
    assert summary() != before
    return checked(summary())


def is_running():
    return shell("systemctl --user show --value --property=ActiveState glm-fleet.service") == "activating"


def results(found):
    return found["exit_status"], {name: host["result"] for name, host in found["hosts"].items()}


def window(opens_in_h, closes_in_h):
    """By a clock that is 5:45 ahead of the controller's."""
    times = (time.gmtime(time.time() + 3600 * (hours + 5.75)) for hours in (opens_in_h, closes_in_h))
    return "-".join(time.strftime("%H:%M", one) for one in times) + " Asia/Kathmandu"


def set_options(options):
    text = json.dumps({"vllm_serve_options": options})
    shell(f"echo {shlex.quote(text)} > {shlex.quote(FLEET)}/group_vars/all/options.json")


def pids():
    return one.pid(), two.pid()


@pytest.fixture(scope="module", autouse=True)
def _serving():
    vault = f"{shlex.quote(FLEET)}/group_vars/all"
    shell(f"echo {PASSWORD} > password && mkdir -p {vault}")
    shell(
        f"printf {KEY} | ansible-vault encrypt_string --vault-password-file=password --stdin-name=vault_api_key "
        f"> {vault}/vault.yml"
    )
    set_options({})
    play("site")


def test_check_mode_writes_nothing():
    assert "OnCalendar=2199" in schedule("--check", "--diff")
    assert not control.succeeds(f"test -e {HOME} -o -e /home/ops/.config/systemd")


@pytest.mark.slow
def test_a_timer_that_would_never_run_or_would_not_see_the_key_is_refused():
    assert "This run has --become and --user" in schedule("-b", "-u", "root", fails=True)
    assert "names no time to come" in schedule(calendar="2001-01-01", fails=True)
    assert "would not see what this run sees in vllm_serve_api_key" in schedule(
        "-e", "vault_api_key=another", fails=True
    )
    assert not control.succeeds("test -e /home/ops/.config/systemd/user/glm-fleet.timer")


def test_a_fleet_in_order_is_reported_so_by_the_pinned_copy():
    assert PROXY not in schedule("-vvv", "--diff")
    assert "changed=0" in schedule()
    shell(f"mv {COLLECTION} ~/aside && mv ~/ansible ~/ansible-aside")
    try:
        assert results(run_now()) == (0, {"gpu1": "unchanged", "gpu2": "unchanged"})
    finally:
        shell(f"mv ~/aside {COLLECTION} && mv ~/ansible-aside ~/ansible")


@pytest.mark.slow
def test_the_timer_finds_and_then_repairs_a_deleted_shard_an_edited_unit_and_a_stopped_server():
    shard = two.host.run(f"ls {two.state()['current']['release']['model']['path']}/*.safetensors").split()[7]
    digest, unit, pid = two.host.run(f"sha256sum {shard}"), "/etc/systemd/system/vllm.service", two.pid()
    one.host.run("systemctl stop vllm")
    two.host.run(f"rm {shard} && echo Nice=5 >> {unit}")
    assert results(run_by_timer()) == (2, {"gpu1": "drifted", "gpu2": "drifted"})
    assert 'glm_fleet_schedule_hosts{schedule="glm-fleet",result="drifted"} 2' in control.run(f"cat {HOME}/*.prom")
    assert (one.is_ready(), two.pid(), two.host.succeeds(f"test -e {shard}")) == (False, pid, False)

    # The window is closed: what interrupts nobody is mended, and the edited unit waits.
    found = run_by_timer(mode="repair", window=window(2, -2))
    assert results(found) == (3, {"gpu1": "repaired", "gpu2": "deferred"})
    assert (one.is_ready(), two.pid(), two.host.run(f"sha256sum {shard}")) == (True, pid, digest)

    found = run_by_timer(mode="repair", window=window(-2, -3))
    assert results(found) == (0, {"gpu1": "unchanged", "gpu2": "repaired"})
    assert two.is_ready() and two.pid() != pid
    assert "Nice" not in two.host.run(f"cat {unit}")


@pytest.mark.slow
def test_a_release_that_failed_is_not_tried_again():
    schedule(mode="repair", window=ALWAYS)
    set_options({"seed": 13})
    spared = two.pid()
    found = run_now()
    assert (found["exit_status"], found["hosts"]["gpu1"]["result"], two.pid()) == (1, "failed", spared)
    assert "arithmetic" in found["hosts"]["gpu1"]["msg"]
    before = pids()
    assert results(run_now()) == (4, {"gpu1": "held", "gpu2": "held"})
    assert pids() == before


@pytest.mark.slow
def test_a_new_release_is_rolled_out_and_a_rollback_is_not_undone():
    set_options({"seed": 1})
    assert results(run_now()) == (0, {"gpu1": "repaired", "gpu2": "repaired"})
    assert "--seed" in two.argv()
    play("rollback")
    untouched = two.pid()
    one.host.run("systemctl stop vllm")
    assert results(run_now()) == (4, {"gpu1": "held", "gpu2": "held"})
    assert ("--seed" in one.argv(), "--seed" in two.argv(), two.pid()) == (False, False, untouched)
    set_options({})


@pytest.mark.slow
def test_runs_do_not_overlap_and_one_that_is_stopped_leaves_a_summary():
    before = summary()
    shell("systemctl --user start --no-block glm-fleet.service")
    wait_for("the run to begin", lambda: control.succeeds("pgrep --full '[b]in/ansible-playbook'"))
    assert shell(f"{HOME}/run; echo $?").endswith("running already.\n75")
    shell("systemctl --user stop glm-fleet.service")
    assert summary() != before
    assert (summary()["ansible"], summary()["exit_status"]) == ("canceled", 1)
    assert len(control.run(f"ls {HOME}/artifacts").split()) == 3


@pytest.mark.slow
def test_the_system_timer_takes_the_place_of_the_users_and_checks_host_keys():
    schedule(scope="system")
    assert control.run("ls /home/ops/.config/systemd/user/*.* | grep -c glm-fleet || true") == "0"
    assert control.run("systemctl is-enabled glm-fleet.timer; systemctl is-active glm-fleet.timer") == "enabled\nactive"
    shell("sed -i 's/^[*] /gpu1 /' ~/.ssh/known_hosts")
    try:
        assert not control.succeeds("systemctl start glm-fleet.service")
    finally:
        shell("sed -i 's/^gpu1 /* /' ~/.ssh/known_hosts")
    found = checked(summary())
    assert (found["exit_status"], found["hosts"]["gpu2"]["result"]) == (1, "unreachable")
    assert "Host key verification failed" in found["hosts"]["gpu2"]["msg"]
    assert control.run(f"find {HOME} ! -user ops") == ""


def test_removal_leaves_only_the_records():
    schedule(state="absent")
    assert "changed=0" in schedule(state="absent")
    assert control.run(f"ls {HOME}").split() == ["artifacts", "lock", "summary.json"]
    assert "glm-fleet" not in control.run("ls /etc/systemd/system/ -R; systemctl list-units --state=active,failed")
