"""Before the first real run."""

from lab.testing import Server, play, written

HOSTS = {name: Server(name).host for name in ("cpu", "a100", "rootless")}


def test_the_hosts_are_as_bare_as_the_scenario_claims():
    assert not HOSTS["cpu"].succeeds("command -v cc || command -v g++ || command -v uv")
    assert not HOSTS["rootless"].succeeds("runuser --user=ops -- sudo --non-interactive true")
    assert not any(host.run("ip route show default") for host in HOSTS.values())


def test_check_mode_foresees_changes_and_writes_nothing():
    before = {name: written(host) for name, host in HOSTS.items()}
    assert play("site", "--check", "--diff").changed == set(HOSTS)
    assert [(name, entry) for name, host in HOSTS.items() for entry in written(host) ^ before[name]] == []
