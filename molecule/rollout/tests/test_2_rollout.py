"""Rollouts of stand-in servers, under load through the real gateway."""

from lab.testing import play
from rollout.clients import load
from rollout.fleet import STANDINS, assert_settled, in_service, next_number, release, running, sampling, starts


def test_an_upgrade_keeps_the_minimum_in_service_and_two_rollbacks_go_back_once():
    (old, *_others), new, before = running(), next_number(), starts()
    STANDINS[2].host.run("systemctl stop vllm")
    with load():
        refused = play("site", limit="gpu1", fails=True, vllm_serve_min_healthy=2, **release(new))
        assert "vllm_serve_min_healthy" in refused.output
        assert starts() == before

        with sampling(in_service, every_s=2) as samples:
            play("site", vllm_serve_min_healthy=2, **release(new))
        assert min(map(len, samples)) == 2
        assert_settled(new)

        play("rollback")
        assert_settled(old)

    before = starts()
    assert not play("rollback").changed
    assert starts() == before


def test_an_unreachable_replica_holds_up_no_other(tmp_path):
    (tmp_path / "hosts").write_text("gpu2 ansible_port=1\n")
    inventories = ("--inventory", "molecule/rollout/inventory.yml", "--inventory", str(tmp_path / "hosts"))
    outcome = play("site", *inventories, limit="gpu1", **release(next_number()))
    assert "port 1: Connection refused" in outcome.output
    assert outcome.changed == {"gpu1"}
