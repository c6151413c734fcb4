"""Which candidates are worth a start, and how long that will take."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypedDict

from ...module_utils.errors import FleetError
from ...module_utils.files import content_id
from ...module_utils.plan import optional_mtp
from ...module_utils.schema.plan import Plan
from ...module_utils.schema.tune import Candidate, Inspection, Load, Outcome, Rejection
from ..columns import aligned
from .settings import Run

# For the estimate. The rates are near those that a third party published for the manual recipe, at 32 requests.
DECODE_TOKENS_PER_S = 20
PREFILL_TOKENS_PER_S = 2500
CHECKS_S = 120  # the self-test, the checks and the stop
# Where no log tells what a start takes.
LOAD_GB_PER_S = 0.5
COMPILE_S = 300
UNREACHED = Rejection(result="not tried", msg="The run has not come to it.")


class Schedule(TypedDict):
    replica: str
    model: str
    names: list[str]  # of those to start
    outcomes: list[Outcome]  # of all, as they stand before the first start
    each_s: int
    start_s: int


def make(run: Run, plan: Plan, candidates: Sequence[Candidate], inspections: Mapping[str, Inspection]) -> Schedule:
    """Every host of the replica comes to the same one, from the inspections of all."""
    leader = inspections[plan["replica"]["members"][0]]
    firsts: dict[str, str] = {}
    outcomes: list[Outcome] = []
    for one in candidates:
        name = one["name"]
        rejection = one["rejection"] or next(
            filter(None, (its["rejections"].get(name) for its in inspections.values())), None
        )
        if one["plan"] and not rejection:
            first = firsts.setdefault(_server_id(one["plan"], leader), name)
            rejection = None if first == name else {"result": "not tried", "msg": f"It is the same as {first}."}
        found = rejection or UNREACHED
        outcomes.append(Outcome(name=name, variables=one["variables"], result=found["result"], msg=found["msg"]))
    names = list(firsts.values())
    if len(names) < 2:
        reasons = "".join(f"\n- {one['name']}: {one['msg']}" for one in outcomes if one["name"] not in names)
        raise FleetError(f"There is nothing to compare. Give vllm_tune_candidates that suit this replica.{reasons}")
    start_s = leader["start_s"] or round((plan["preflight"]["weights_gb"] or 0) / LOAD_GB_PER_S + COMPILE_S)
    return {
        "replica": plan["replica"]["name"],
        "model": plan["weights"]["repo"],
        "names": names,
        "outcomes": outcomes,
        "each_s": start_s + CHECKS_S + _load_seconds(run["load"]),
        "start_s": start_s,
    }


def announcement(run: Run, schedule: Schedule, plan: Plan) -> str:
    names, members, waived = schedule["names"], plan["replica"]["members"], ", ".join(plan["verify"]["waive"])
    unchecked = f"vllm_verify_waive turns off {waived} for every candidate, so one that would fail there can win."
    rows = [
        (one["name"], _settings(one) if one["name"] in names else f"{one['result']}: {one['msg']}")
        for one in schedule["outcomes"]
    ]
    return "\n".join(
        [
            *aligned([("CANDIDATE", "SETTINGS"), *rows]),
            "",
            *([unchecked] if waived else []),
            f"Trying {len(names)} candidates for {run['aim']} takes about {time_left(schedule, 0)}, at "
            f"{duration(schedule['start_s'])} a start. {schedule['replica']} serves no client meanwhile.",
            "If this run is interrupted, the replica stays out of service. To bring it back, run tune again, or the "
            f"playbook resume with `--limit {','.join(members)}`.",
        ]
    )


def time_left(schedule: Schedule, tried: int) -> str:
    """With the start that ends the run."""
    return duration((len(schedule["names"]) - tried) * schedule["each_s"] + schedule["start_s"] + CHECKS_S)


def duration(seconds: float) -> str:
    hours, minutes = divmod(max(round(seconds / 60), 1), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def _server_id(plan: Plan, inspection: Inspection) -> str:
    serve = optional_mtp.for_weights(plan, inspection["weights"]["config"])["serve"]
    return content_id([serve["options"], serve["environment"], plan["verify"]])


def _load_seconds(load: Load) -> int:
    decode_s = load["output_tokens"] / DECODE_TOKENS_PER_S * len(load["concurrency"])
    return round(load["rounds"] * (decode_s + sum(load["concurrency"]) * load["input_tokens"] / PREFILL_TOKENS_PER_S))


def _settings(outcome: Outcome) -> str:
    flat: dict[str, object] = {}
    for name, value in outcome["variables"].items():
        flat.update(value if isinstance(value, dict) else {name.split("_", 2)[2]: value})
    return ", ".join(f"{name} {' '.join(str(value).split())[:40]}" for name, value in flat.items()) or "as it stands"
