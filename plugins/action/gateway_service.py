# Copyright: The glm_fleet.ampere maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ..module_utils.plan.replicas import replicas
from ..plugin_utils.action import Action, plain
from ..plugin_utils.gateway import GATEWAY_VARIABLES, LEADER_VARIABLES, module_arguments
from ..plugin_utils.spelling import report_mistyped


class ActionModule(Action):
    def act(self, task_vars: dict[str, Any]) -> dict[str, Any]:
        arguments = dict(self._task.args)
        if arguments.get("state") != "absent":
            report_mistyped(task_vars)
            arguments.update(self._arguments(task_vars))
        return self.call("gateway_service", arguments)

    def _arguments(self, task_vars: dict[str, Any]) -> dict[str, Any]:
        # From the inventory and not from facts, so that --limit drops no replica.
        hostvars = task_vars["hostvars"]
        leaders = [members[0] for members in replicas(task_vars["groups"].get("vllm_hosts", []), hostvars).values()]
        return module_arguments(
            str(task_vars["inventory_hostname"]),
            self._plain(task_vars, GATEWAY_VARIABLES),
            {name: self._plain(hostvars[name], LEADER_VARIABLES) for name in leaders},
        )

    def _plain(self, variables: Mapping[str, Any], names: Iterable[str]) -> Any:
        return plain(self._templar.template({name: variables[name] for name in names if name in variables}))
