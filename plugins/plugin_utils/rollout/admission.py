"""Whether replicas may be drained. Those of a pool are judged together, so a refusal takes none of them out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypedDict

from ...module_utils.errors import FleetError
from ...module_utils.plan.replicas import refuse_if_split
from ...module_utils.schema.plan import Plan, Replica
from ...module_utils.schema.state import Maintenance
from ..maintenance import selection
from ..run_store import RunStore
from .batches import Limits
from .checks import ServiceAnswer
from .fleet import Fleet


class Request(TypedDict):
    """A host that is to be drained, as it was found."""

    in_service: bool
    model: str | None
    maintenance: Maintenance | None


class Peers(TypedDict):
    asker: str  # the one host that asks for its pool
    ask: list[str]  # empty on any other
    models: list[str]
    min_healthy: int


REQUESTS = RunStore[Request]("drain requests")


def peers(host: str, plan: Plan, fleet: Fleet, requests: Mapping[str, Request]) -> Peers:
    pool = fleet.pool_of[host]
    leaving = _leaving(fleet, pool, requests)
    minimum, asker = Limits.of(plan["serve"], fleet.replicas(pool)).min_healthy, next(iter(leaving), host)
    others = [leader for leader in fleet.leaders(pool) if leader not in requests]
    found = selection.FINDINGS.of(others)
    # A host that is powered off would only make the run wait.
    ask = [leader for leader in others if not (leader in found and found[leader]["unreachable"])]
    return {
        "asker": asker,
        "ask": ask if leaving and minimum and host == asker else [],
        "models": sorted({model for leader in leaving if (model := requests[leader]["model"])}),
        "min_healthy": minimum,
    }


def require_min_healthy(
    host: str, fleet: Fleet, requests: Mapping[str, Request], answers: Sequence[ServiceAnswer], minimum: int
) -> None:
    """A replica that serves nobody takes nothing away."""
    pool = fleet.pool_of[host]
    leaving = _leaving(fleet, pool, requests)
    staying = [answer["item"] for answer in answers if answer.get("in_service")]
    is_leaving = any(host in members and members[0] in leaving for members in fleet.replicas(pool).values())
    if is_leaving and len(staying) < minimum:
        out = [leader for leader in fleet.leaders(pool) if leader not in (*leaving, *staying)]
        raise FleetError(
            f"Draining {', '.join(leaving)} would leave {len(staying)} replicas in service, and "
            f"vllm_serve_min_healthy asks for {minimum}. Out of service: {', '.join(out) or 'none'}. "
            "Take fewer out, bring those back, or lower it, as with `-e vllm_serve_min_healthy=0`."
        )


def require_whole_replica(host: str, replica: Replica, fleet: Fleet, requests: Mapping[str, Request]) -> None:
    """But for its hosts that are out already, or powered off under vllm_serve_maintenance."""
    if requests[host]["maintenance"]:
        return
    found = selection.FINDINGS.of(replica["members"])
    out = [member for member, its in found.items() if selection.is_off(its) or selection.mark_of(its)]
    refuse_if_split(replica, [*fleet.play_hosts, *out])
    if absent := [member for member in replica["members"] if member not in (*requests, *out)]:
        raise FleetError(
            f"Replica {replica['name']} is left as it is, because {', '.join(absent)} failed or is unreachable. "
            "Fix that, or if it is down, set vllm_serve_maintenance for it. Then run again."
        )


def _leaving(fleet: Fleet, pool: str, requests: Mapping[str, Request]) -> list[str]:
    return [leader for leader in fleet.leaders(pool) if leader in requests and requests[leader]["in_service"]]
