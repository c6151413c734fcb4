"""Before a host is drained: whether it can be tuned, which candidates fit it, and how long a start takes there."""

from __future__ import annotations

import re
from typing import TypedDict

from ..errors import FleetError
from ..host.layout import Layout
from ..host.starts import Start
from ..host.state import State
from ..plan import optional_mtp
from ..plan.serving import check_against_model
from ..preflight import capacity, checkpoint, offload, port
from ..preflight.host import Host
from ..preflight.runner import Check, run_checks
from ..schema.plan import Plan
from ..schema.preflight import Staged
from ..schema.runtime import StagedRuntime
from ..schema.tune import Candidate, Inspection, Rejection
from ..schema.weights import StagedWeights
from ..serve.report import is_in_service
from ..serve.served_parts import served_runtime, served_tools, served_weights

# Those of preflight whose result a candidate can change.
CHECKS = (
    Check("checkpoint", checkpoint.checkpoint, "installation", after_staging=True),
    Check("capacity", capacity.capacity, "installation", after_staging=True),
    Check("kv_offload", offload.kv_offload, "node", after_staging=True),
)
READY = "Application startup complete"
LOG_TIME = re.compile(r"\b(?:INFO|WARNING) \d\d-\d\d (\d\d):(\d\d):(\d\d) ")
DAY_S = 86400


class InspectParams(TypedDict):
    plan: Plan
    candidates: list[Candidate]


def inspect(params: InspectParams, check_mode: bool) -> Inspection:
    layout = Layout.of(params["plan"])
    state, start = State.read(layout), Start.read(layout)
    if state.current is None or not (state.maintenance or is_in_service(layout)):
        raise FleetError(
            "This host is neither in service nor under maintenance, so it could not be put back as it is. "
            "Run site.yml or drain.yml first."
        )
    runtime = served_runtime(state.current)
    weights = served_weights(state.current, find_mtp_layer=True)
    plans = {one["name"]: one["plan"] for one in params["candidates"] if one["plan"]}
    _require_free_port(next(iter(plans.values())))
    return {
        "changed": False,
        "runtime": runtime,
        "tools": served_tools(state.current),
        "weights": weights,
        "start_s": start_seconds(start.log_text(layout)) if start else None,
        "rejections": {name: found for name, plan in plans.items() if (found := _rejection(plan, runtime, weights))},
    }


def start_seconds(log: str) -> int | None:
    """From vLLM's first line to its last before it listened. The lines have no year, and a start takes under a day."""
    loading, ready, _serving = log.partition(READY)
    times = [3600 * int(hour) + 60 * int(minute) + int(second) for hour, minute, second in LOG_TIME.findall(loading)]
    return (times[-1] - times[0]) % DAY_S if ready and times else None


def _require_free_port(plan: Plan) -> None:
    if plan["replica"]["leads"]:
        found = port.listenable(Host(plan), plan["serve"]["port"], "vllm_tune_port")
        if found.status in ("fail", "warn"):
            raise FleetError(found.message)


def _rejection(plan: Plan, runtime: StagedRuntime, weights: StagedWeights) -> Rejection | None:
    plan = optional_mtp.for_weights(plan, weights["config"])
    try:
        check_against_model(plan["serve"]["options"], weights["config"] or {})
    except FleetError as error:
        return {"result": "not tried", "msg": str(error)}
    results = run_checks(CHECKS, Host(plan, Staged(runtime=runtime, weights=weights)))
    problems = [result["message"] for result in results if result["blocks"]]
    return {"result": "does not fit", "msg": " ".join(problems)} if problems else None
