from lab.testing import Server, play

SERVERS = [Server("cpu"), Server("a100"), Server("rootless", rootless=True)]


def test_uninstall_leaves_no_process_or_unit_and_keeps_the_weights():
    hashing = {
        server: f"cd {server.state()['current']['release']['model']['path']} && sha256sum *.safetensors *.json"
        for server in SERVERS
    }
    weights = {server: server.host.run(command) for server, command in hashing.items()}
    assert all(server.processes() for server in SERVERS)

    assert play("uninstall").changed == {"cpu", "a100", "rootless"}

    for server in SERVERS:
        assert server.processes() == {}
        assert server.unit_property("ActiveState") == "inactive"
        assert server.unit not in server.host.run(f"{server.systemctl} list-unit-files")
        assert server.host.run("find /etc/systemd /home -path '*/systemd/*' -name 'vllm*'") == ""
        assert server.host.run(hashing[server]) == weights[server]
    assert not play("uninstall").changed
