# Copyright: The glm_fleet.ampere maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, cast

from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.utils.display import Display

from ..module_utils.errors import FleetError
from ..module_utils.schema.host import FactsRequest, GatheredFacts
from ..module_utils.schema.plan import Plan
from ..plugin_utils import gathered_facts
from ..plugin_utils.action import Action
from ..plugin_utils.maintenance import inventory, selection
from ..plugin_utils.preload import preload
from ..plugin_utils.rollout import admission
from ..plugin_utils.rollout.checks import ServiceAnswer
from ..plugin_utils.rollout.fleet import Fleet
from ..plugin_utils.rollout.roots import root_of
from ..plugin_utils.settings import merged_settings, variable_names

ROOT = "vllm_release_root"

preload()


class ActionModule(Action):
    def act(self, task_vars: dict[str, Any]) -> dict[str, Any]:
        self.host, self.fleet = str(task_vars["inventory_hostname"]), Fleet.of(task_vars)
        arguments = dict(self._task.args)
        return dict(getattr(self, f"_step_{arguments.pop('step')}")(**arguments))

    def _step_read(self, leave_out: selection.LeaveOut, for_plan: bool) -> dict[str, Any]:
        """It fails for nothing. A host that stays in the run fails in its plan, where the fleet's report counts it."""
        finding = selection.Finding(state=None, unreachable=False, members=[self.host], requested=None)
        answer: dict[str, Any] = {}
        with suppress(FleetError, AnsibleError):
            finding["members"] = inventory.members_of(self.host, self.variables)
            finding["requested"] = inventory.requested(self.fleet.hostvars[one] for one in finding["members"])
            if leave_out != "unreachable" or finding["requested"] is not None:
                release = merged_settings(self.values(variable_names()))["release"]
                request = FactsRequest(name=self.host, root=release["root"], user=release["user"], locate_only=True)
                try:
                    answer = self.call("release_plan", request)
                except AnsibleConnectionFailure:
                    finding["unreachable"] = True
                else:
                    finding["state"] = answer["state"]
        selection.FINDINGS.put(self.host, finding)
        result = {name: answer[name] for name in ("ansible_facts",) if name in answer}  # the interpreter
        if not selection.surely_takes_part(finding, leave_out):
            return result
        if for_plan and answer:
            gathered_facts.keep(request, cast(GatheredFacts, answer))
        return {**result, **self._step_select(leave_out)}

    def _step_select(self, leave_out: selection.LeaveOut) -> selection.Decision:
        members = selection.FINDINGS.of([self.host])[self.host]["members"]
        decision = selection.decide(self.host, selection.FINDINGS.of(members), leave_out)
        selection.DECISIONS.put(self.host, decision)
        return decision

    def _step_request(self, plan: Plan, reason: object) -> dict[str, Any]:
        admission.REQUESTS.remove(self.host)
        line = inventory.one_line(None if reason is None else str(reason))
        found = self.call("vllm_service_info", {"name": self.host, "root": plan["release"]["root"]})
        request = admission.Request(
            in_service=found["in_service"], model=found["model"], maintenance=found["maintenance"]
        )
        admission.REQUESTS.put(self.host, request)
        return {"reason": line}

    def _step_list_peers(self, plan: Plan) -> dict[str, Any]:
        peers = admission.peers(self.host, plan, self.fleet, self._requests())
        play_sets_root = ROOT in self.variables and ROOT not in self.fleet.hostvars[self.host]
        return {**peers, "roots": {host: root_of(host, self.fleet, plan, play_sets_root) for host in peers["ask"]}}

    def _step_admit(
        self, plan: Plan, source: str, answers: Sequence[ServiceAnswer], min_healthy: int
    ) -> dict[str, Any]:
        requests, replica = self._requests(), plan["replica"]
        admission.require_whole_replica(self.host, replica, self.fleet, requests)
        admission.require_min_healthy(self.host, self.fleet, requests, answers, min_healthy)
        own = [requests[member] for member in replica["members"] if member in requests]
        if replica["leads"] and own[0]["in_service"] and len(self.fleet.leaders(self.fleet.pool_of[self.host])) == 1:
            Display().warning(f"{self.host} has no other replica, so its model is down until it is resumed.")
        has_other_mark = any(one["maintenance"] and one["maintenance"]["source"] != source for one in own)
        is_requested = inventory.requested(self.fleet.hostvars[one] for one in replica["members"]) is not None
        return {"was_out": has_other_mark or is_requested, "was_in_service": own[0]["in_service"]}

    def _step_follow(self, plan: Plan) -> dict[str, Any]:
        """A follower must not stop under a leader whose drain has failed."""
        leader = plan["replica"]["members"][0]
        if admission.REQUESTS.get(leader) and leader not in self.fleet.active_hosts:
            raise FleetError(
                f"This host is left as it is, because {leader} could not be drained. Fix that and run again."
            )
        return {}

    def _requests(self) -> dict[str, admission.Request]:
        return admission.REQUESTS.of(self.fleet.active_hosts)
