"""Run every check, and judge the host. To add one, write a function of the Host and give it a row here."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypedDict

from ..errors import FleetError, suggestion
from . import disk, driver, gpus, port, system
from .host import Host
from .results import Result, UnknownError


class Check(NamedTuple):
    name: str
    run: Callable[[Host], Result | None]  # None: it does not apply to this plan
    on_gpus: bool = False
    required: bool = False  # an unknown result blocks, as a failure does


class Outcome(TypedDict):
    name: str
    status: str
    message: str
    waived: bool
    blocks: bool


CHECKS = (
    Check("nvidia_smi", gpus.nvidia_smi, on_gpus=True, required=True),
    Check("driver", driver.driver, on_gpus=True, required=True),
    Check("gpu_count", gpus.count, on_gpus=True, required=True),
    Check("gpu_memory", gpus.memory, on_gpus=True, required=True),
    Check("compute_capability", gpus.compute_capability, on_gpus=True, required=True),
    Check("mig", gpus.mig, on_gpus=True),
    Check("gpu_processes", gpus.processes, on_gpus=True),
    Check("disk", disk.disk),
    Check("compiler", system.compiler),
    Check("engine", system.container_engine),
    Check("port", port.port),
    Check("shared_memory", system.shared_memory),
    Check("linger", system.linger),
)


def preflight(plan: Mapping[str, Any]) -> dict[str, Any]:
    """The module's result. Raises with every problem if any of them blocks."""
    outcomes = examine(plan)
    name = plan["host"]["name"]
    problems = [outcome for outcome in outcomes if outcome["status"] != "pass"]
    if any(outcome["blocks"] for outcome in problems):
        lines = [f"- {line}" for line in _described(problems)]
        waiver = "To go on despite a check, add its name to gpu_preflight_waive."
        raise FleetError("\n".join([f"{name} is not ready:", *lines, waiver]), checks=outcomes)
    return {"changed": False, "checks": outcomes, "warnings": [f"{name}: {line}" for line in _described(problems)]}


def examine(plan: Mapping[str, Any]) -> list[Outcome]:
    waivers, host = _waivers(plan), Host(plan)
    outcomes = []
    for check in CHECKS:
        result = _attempt(check, host) if plan["serve"]["gpus"] or not check.on_gpus else None
        if result:
            status, waived = result.status, check.name in waivers
            blocks = not waived and (status == "fail" or (status == "unknown" and check.required))
            outcomes.append(
                Outcome(name=check.name, status=status, message=result.message, waived=waived, blocks=blocks)
            )
    return outcomes


def _waivers(plan: Mapping[str, Any]) -> list[str]:
    names = [check.name for check in CHECKS]
    waivers = [typed.strip() for typed in plan["preflight"]["waive"] or () if typed.strip()]
    for typed in waivers:
        if typed not in names:
            raise FleetError(
                f"gpu_preflight_waive names {typed!r}, which is no check.{suggestion(typed, names)} "
                f"The checks are {', '.join(names)}."
            )
    return waivers


def _attempt(check: Check, host: Host) -> Result | None:
    """One check's trouble must not hide the others' results."""
    try:
        return check.run(host)
    except FleetError as error:
        return Result("fail", str(error))
    except UnknownError as error:
        return Result("unknown", str(error))
    except OSError as error:
        return Result("unknown", f"Could not look: {error}.")


def _described(outcomes: list[Outcome]) -> list[str]:
    """A line for each problem. Checks that have the same to say share one."""
    names: dict[str, list[str]] = {}
    for outcome in outcomes:
        verdict = outcome["status"] + (", waived" if outcome["waived"] else "")
        names.setdefault(f"({verdict}): {outcome['message']}", []).append(outcome["name"])
    return [f"{', '.join(group)} {finding}" for finding, group in names.items()]
