"""The roles under Ansible with five forks. tests/integration/transfer has the faults that need no controller."""

import hashlib
import json
import os
import re
import signal
import time
from dataclasses import asdict

import pytest
from ansible_collections.glm_fleet.ampere.plugins.module_utils.containers.builder import Image
from lab.hosts import address
from lab.system import run, wait_for
from lab.testing import play

NODES = [f"node{number}" for number in range(1, 9)]
SHARD = "model-00002-of-00004.safetensors"
PORT = 8730


def sums(files):
    return {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}


def downloads(site):
    return sorted(name for name, start in site.hub.downloads if not start)


def rot(host, path):
    """Change a byte, and leave the size and the time as they were."""
    host.run(f"touch -r {path} /tmp/time && printf rot | dd of={path} bs=1 seek=999 conv=notrunc")
    host.run(f"touch -r /tmp/time {path}")


def test_an_unchanged_run_changes_nothing_and_visits_a_host_once_for_the_weights(site):
    before = site.host("node8").round_trips()
    assert not play("../molecule/fanout/weights").changed
    # Ansible's search for Python, the plan, the tools and the weights.
    assert site.host("node8").round_trips() - before == 4


def test_seven_hosts_download_once_and_an_eighth_joins_without_the_hub(site):
    site.hub.inject("cut", SHARD)
    site.play(",".join(NODES[:7]))
    assert len(site.hub.downloads) == len(site.files) + 1
    site.hub.requests.clear()

    site.play("node8")

    assert site.hub.requests == []
    assert [(site.sums(name), site.transfers(name)) for name in NODES] == [(sums(site.files), [])] * 8


@pytest.mark.slow
def test_a_new_revision_moves_what_changed_and_a_deep_check_mends_rot(site):
    site.play("node1,node2", model_weights_revision=site.commit)
    newer = site.hub.publish(site.repo, {**site.files, "README.md": b"new"})
    site.hub.downloads.clear()
    diff = site.play("node1,node2", "--diff", model_weights_revision=newer)
    assert (downloads(site), diff.count("README.md"), SHARD in diff) == (["README.md"], 2, False)
    shard = f"{site.store('node1')}/snapshots/{newer}/{SHARD}"
    rot(site.host("node1"), shard)

    said = site.play("node1,node2", model_weights_revision=newer, model_weights_deep_check=True)

    assert site.host("node1").run(f"sha256sum {shard}").startswith(sums(site.files)[SHARD])
    assert downloads(site) == ["README.md"]
    assert re.findall(r"(\w+) : ok=\d+ changed=[1-9]", said) == ["node1"]


@pytest.mark.slow
def test_one_host_with_the_source_is_enough_even_for_a_host_without_rsync(site):
    for name, data in site.files.items():
        (site.host("node2").lab.directory / "shared" / name).write_bytes(data)
    site.host("node2").run("mkdir -p /srv/copy && mv /shared/*.* /srv/copy")
    offline = {"model_weights_source": "/srv/copy", "model_weights_offline": True}

    site.play("node1,node2,rootless", "--check", **offline)
    said = site.play("node1,node2,rootless", **offline)

    assert "rootless: It has no rsync" in said
    assert [site.sums(name) for name in ("node1", "rootless")] == [sums(site.files)] * 2
    assert site.hub.requests == []
    assert not re.search("changed=[1-9]", site.play("node1,rootless", **offline))
    assert "No other host has the model" in site.play(
        "node1",
        fails=True,
        model_weights_source="/srv/tpyo",
        model_weights_dest="/srv/other",
        model_weights_revision="other",
    )


@pytest.mark.slow
def test_the_relay_through_the_controller_keeps_to_the_limit_within_each_file(site):
    """An unlimited shard arrives between two looks at its inbox, so none is ever seen in part."""
    sizes = f"find {site.root('rootless')}/models -path '*/inbox/*' -printf '%s\\n' 2>/dev/null"
    site.play("node1")
    seen = set()
    with site.playing("node1,rootless", model_weights_offline=True, fleet_transfer_limit_mbit=4) as running:
        while running.poll() is None:
            seen |= set(map(int, site.host("rootless").run(f"{sizes}; sleep 0.2").split()))
        assert running.returncode == 0, running.stdout.read()
    assert site.sums("rootless") == sums(site.files)
    assert len([size for size in seen if 100_000 < size < 2 << 20]) > 4  # of the eight that sftp's blocks allow


@pytest.mark.slow
def test_where_the_port_is_blocked_the_files_go_over_ssh(site):
    """node2 may log in to node1. node3 may not, and so it needs the controller."""
    node1, node2 = site.host("node1"), site.host("node2")
    key = node2.run("rm -f .ssh/id_*; ssh-keygen -q -t ed25519 -N '' -f .ssh/id_ed25519 && cat .ssh/id_ed25519.pub")
    node1.run(f"echo '{key}' >> /etc/ssh/lab_authorized_keys")
    node2.run("ssh-keyscan node1 > .ssh/known_hosts")
    rules = [
        (site.host(name).namespace, f"to {address(other)} ipproto tcp dport {PORT} blackhole".split())
        for name, others in {"node2": (1, 3), "node3": (1, 2)}.items()
        for other in others
    ]
    for namespace, rule in rules:
        run("ip", "-netns", namespace, "rule", "add", *rule)
    try:
        said = site.play("node1,node2,node3", fleet_transfer_port=PORT, fleet_transfer_interface="eth0")
    finally:
        node2.run("rm .ssh/known_hosts")
        for namespace, rule in rules:
            run("ip", "-netns", namespace, "rule", "delete", *rule)
    assert re.findall(r"(\w+): It reaches no host", said) == ["node3"]
    assert [site.sums(name) for name in NODES[:3]] == [sums(site.files)] * 3
    assert downloads(site) == sorted(site.files)


@pytest.mark.slow
def test_hosts_that_share_a_directory_fetch_once_though_two_runs_ask(site):
    with site.playing("node1,node2", model_weights_dest="/shared/models") as other:
        site.play("node2,node3", model_weights_dest="/shared/models")
        print(other.communicate()[0])
        assert other.returncode == 0
    assert site.sums("node1", "/shared/models") == sums(site.files)
    assert downloads(site) == sorted(site.files)


@pytest.mark.slow
def test_the_work_shows_progress_and_outlasts_a_lost_connection_and_ctrl_c(site):
    node2 = site.host("node2")
    # So slow that the second run, which lifts the limit, comes before the end even on a busy machine.
    with site.playing("node1,node2", fleet_transfer_limit_mbit=0.3) as interrupted:
        next(line for line in interrupted.stdout if "Follow the transfer" in line or line.startswith("node"))
        jobs = node2.run("pgrep -x fleet-transfer")
        node2.run("kill $(pgrep -u ops -x sshd)")
        line = next(line for line in interrupted.stdout if re.match(r"node2: fetching (?!0\.0).* left", line))
        time.sleep(1)  # ansible-core hangs if Ctrl-C ends a worker that still holds the lock of its output
        os.killpg(interrupted.pid, signal.SIGINT)
        interrupted.wait(timeout=60)
    assert re.fullmatch(r"node2: fetching \d\.\d MB of 8.4 MB, 0.\d MB/s, [\d.]+ (s|min|h) left\n", line)
    assert node2.run("pgrep -x fleet-transfer") == jobs
    had = len(site.sums("node2"))
    wait_for("the transfer to go on alone", lambda: len(site.sums("node2")) > had, timeout_s=300)

    site.play("node1,node2")

    assert [(site.sums(name), site.transfers(name)) for name in NODES[:2]] == [(sums(site.files), [])] * 2
    assert downloads(site) == sorted(site.files)


@pytest.mark.slow
def test_a_disk_that_fills_fails_its_own_host_and_loses_nothing(site):
    node2, small = site.host("node2"), "/srv/small"
    node2.run(f"mkdir -p {small} && mount -t tmpfs -o size=12m tmpfs {small}")
    try:
        with site.playing("node1,node2,node3", model_weights_dest=small, fleet_transfer_limit_mbit=4) as filling:
            wait_for("the transfer to begin", lambda: node2.succeeds(f"test -d {small}/*/incoming"), timeout_s=600)
            node2.run(f"head -c 7M /dev/zero > {small}/ballast || true")
            print(said := " ".join(filling.communicate()[0].split()))
        assert "ran out of space" in said
        assert re.findall(r"(\w+) : ok=\d+ changed=\d+ unreachable=0 failed=1", said) == ["node2"]
        assert site.sums("node2", small).items() < sums(site.files).items()
        assert site.sums("node3", small) == sums(site.files)
        node2.run(f"rm {small}/ballast")

        site.play("node2", model_weights_dest=small)

        assert (site.sums("node2", small), downloads(site)) == (sums(site.files), sorted(site.files))
    finally:
        node2.run(f"umount --lazy {small}")


@pytest.mark.slow
def test_an_interface_that_the_host_lacks_is_named(site):
    said = site.play("node1,node2", fails=True, fleet_transfer_interface="ib0")
    assert f"Choose from lo (127.0.0.1), eth0 ({address(1)})" in said
    assert site.hub.downloads == []


def test_a_sif_comes_from_a_host_outside_the_run_and_only_a_host_without_rsync_needs_the_controller(site):
    """The file is noise and the engine does nothing. The scenario `containers` hands real images over."""
    holder, takers = site.host("node3"), ("node1", "node2", "rootless")
    checksum = holder.run("head -c 3M /dev/urandom | tee /tmp/runtime.sif | sha256sum").split()[0]
    image = Image(checksum[:12], checksum, 3 << 20, "base")
    home = f"/opt/glm-fleet/runtimes/{image.id}"
    holder.run(f"install -D -m 644 /tmp/runtime.sif {home}/runtime.sif")
    holder.run(f"echo '{json.dumps({'format': 1, **asdict(image)})}' > {home}/image.json")
    for name in (*takers, "node3"):
        site.host(name).run("install /bin/true /usr/local/bin/apptainer")

    said = play("../molecule/fanout/image", limit=",".join(takers), image_request=image.request).output

    assert re.findall(r"(\w+): It reaches no host", said) == ["rootless"]
    for name in takers:
        assert site.host(name).run(f"sha256sum {site.root(name)}/runtimes/{image.id}/runtime.sif").startswith(checksum)
    assert [site.transfers(name) for name in (*takers, "node3")] == [[]] * 4
