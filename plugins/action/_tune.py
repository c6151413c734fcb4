# Copyright: The glm_fleet.ampere maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any

from ..module_utils.plan.replicas import replicas
from ..module_utils.schema.plan import Plan
from ..module_utils.schema.state import HostState
from ..module_utils.schema.tune import Candidate, Inspection, Measured
from ..plugin_utils.action import plain
from ..plugin_utils.controller import ControllerAction
from ..plugin_utils.rollout.checks import require_all_members
from ..plugin_utils.settings import variable_names
from ..plugin_utils.tune import candidates as planning
from ..plugin_utils.tune import report, settings
from ..plugin_utils.tune import schedule as scheduling
from ..plugin_utils.tune.schedule import Schedule
from ..plugin_utils.tune.settings import Run


class ActionModule(ControllerAction):
    def act(self, task_vars: dict[str, Any]) -> dict[str, Any]:
        arguments = plain(self._task.args)
        return dict(getattr(self, f"_step_{arguments.pop('step')}")(**arguments))

    def _step_prepare(self) -> Run:
        fleet = replicas(self.variables["groups"].get("vllm_hosts", []), self.variables["hostvars"])
        given = self.settings("vllm_tune", self.variables)
        return settings.prepare(given, fleet, self.variables["ansible_play_hosts_all"])

    def _step_plan(self, run: Run, plan: Plan, state: HostState) -> dict[str, Any]:
        return {"candidates": planning.plan_all(run, self.values(variable_names()), plan, state)}

    def _step_schedule(
        self, run: Run, plan: Plan, candidates: list[Candidate], inspections: list[Inspection]
    ) -> dict[str, Any]:
        members = plan["replica"]["members"]
        require_all_members(plan["replica"], self.variables["ansible_play_batch"])
        schedule = scheduling.make(run, plan, candidates, dict(zip(members, inspections)))
        return {"schedule": schedule, "text": scheduling.announcement(run, schedule, plan)}

    def _step_begin(self, plan: Plan, schedule: Schedule, name: str) -> dict[str, Any]:
        require_all_members(plan["replica"], self.variables["ansible_play_batch"])
        tried, count = schedule["names"].index(name), len(schedule["names"])
        return {"text": f"Trying {name}, {tried + 1} of {count}. About {scheduling.time_left(schedule, tried)} to go."}

    def _step_record(
        self, run: Run, schedule: Schedule, name: str, measured: Measured, kv_cache_tokens: int | None
    ) -> dict[str, Any]:
        report.record_success(schedule, name, measured, kv_cache_tokens)
        report.write(run, schedule)
        return {}

    def _step_reject(self, run: Run, schedule: Schedule, name: str, failure: report.Failure) -> dict[str, Any]:
        report.record_failure(schedule, name, failure)
        report.write(run, schedule)
        return {}

    def _step_report(self, run: Run, schedule: Schedule) -> dict[str, Any]:
        written, path = report.write(run, schedule)
        return {"changed": True, "best": written["best"], "text": report.as_text(written, path)}
