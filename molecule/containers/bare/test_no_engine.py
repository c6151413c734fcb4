from lab.testing import Server, play, written

HOSTS = [Server(name).host for name in ("gpu-docker", "gpu-podman", "gpu-sif")]


def test_a_missing_engine_is_named_and_check_mode_writes_nothing():
    before = [written(host) for host in HOSTS]

    refused = play("site", limit="gpu-docker", fails=True, vllm_runtime_install_engine=False)
    rehearsed = play("site", "--check", "--diff", limit="standins")

    assert "Kind docker needs docker or podman, which gpu-docker lacks" in " ".join(refused.output.split())
    assert rehearsed.changed == {host.name for host in HOSTS}
    assert "+nvidia-container-toolkit\n+docker.io\n" in rehearsed.output
    assert [written(host) for host in HOSTS] == before
