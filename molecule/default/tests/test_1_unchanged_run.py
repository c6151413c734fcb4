from lab.testing import Server, play

SERVERS = [Server("cpu"), Server("a100"), Server("rootless", rootless=True)]
MOST_ROUND_TRIPS = 25


def test_an_unchanged_run_is_short_and_leaves_the_server_alone(capsys):
    before = [(server.processes(), server.state()) for server in SERVERS]
    earlier = {server: server.host.round_trips() for server in SERVERS}

    assert not play("site").changed

    trips = {server: server.host.round_trips() - earlier[server] for server in SERVERS}
    with capsys.disabled():
        print(f" round trips: {trips} ", end="")
    assert all(0 < count <= MOST_ROUND_TRIPS for count in trips.values())
    assert [(server.processes(), server.state()) for server in SERVERS] == before


def test_the_playbooks_that_look_change_nothing():
    for playbook in ("preflight", "verify", "status"):
        outcome = play(playbook)
        assert not outcome.changed
    for server in SERVERS:
        assert server.state()["current"]["release"]["id"] in outcome.output
