"""What the role vllm_tune tries and finds. docs/reference/tune.md says what each key of the report means."""

# pylint: disable=duplicate-bases  # it mistakes two TypedDicts as bases for one

from __future__ import annotations

from typing import Any, Literal, TypedDict

from .benchmark import Figures
from .plan import Plan
from .runtime import StagedRuntime, Tools
from .weights import StagedWeights

Aim = Literal["latency", "throughput", "capacity"]
Result = Literal["measured", "not tried", "does not fit", "does not start", "answers wrongly", "fails under load"]
# Inventory variables, by name.
Variables = dict[str, Any]


class Load(TypedDict):
    """What each candidate is sent."""

    concurrency: list[int]
    rounds: int
    input_tokens: int
    output_tokens: int
    timeout: int


class Rejection(TypedDict):
    result: Result
    msg: str


class Candidate(TypedDict):
    name: str
    variables: Variables  # what the inventory would have to say
    plan: Plan | None  # None only with a rejection
    rejection: Rejection | None


class Inspection(TypedDict):
    """What a host says before it is drained."""

    changed: bool
    runtime: StagedRuntime
    tools: Tools
    weights: StagedWeights
    start_s: int | None  # what its latest start took
    rejections: dict[str, Rejection]  # by candidate


class Level(Figures):
    concurrency: int


class Measured(TypedDict):
    context: int
    acceptance: float | None
    levels: list[Level]


class _Outcome(Rejection):
    name: str
    variables: Variables


class Outcome(_Outcome, total=False):
    """Only one that was measured has the rest."""

    measured: Measured
    kv_cache_tokens: int | None


class Report(TypedDict):
    started: str
    replica: str
    model: str
    aim: Aim
    load: Load
    best: str | None
    candidates: list[Outcome]
