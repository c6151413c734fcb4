# Copyright: The glm_fleet.ampere maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import json
import os
from typing import Any

from ansible.module_utils.common.json import get_encoder
from ansible.plugins.action import ActionBase

from ..module_utils.errors import FleetError
from ..module_utils.lease import identify_run
from ..module_utils.plan.settle import locate, settle
from ..plugin_utils.settings import merged_settings, variable_names


class ActionModule(ActionBase):  # type: ignore[misc]
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        try:
            return self._plan(task_vars or {})
        except FleetError as error:
            return {"failed": True, "msg": str(error)}
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)

    def _plan(self, task_vars: dict[str, Any]) -> dict[str, Any]:
        variables = self._templar.template({name: task_vars[name] for name in variable_names() if name in task_vars})
        # As a module would get them: plain types, with vaulted values opened.
        variables = json.loads(json.dumps(variables, cls=get_encoder("tagless")))
        settings = merged_settings(variables)
        asked = {name: settings["release"][name] for name in ("root", "user")}
        survey: dict[str, Any] = self._execute_module(
            module_args={"name": task_vars["inventory_hostname"], **asked}, task_vars=task_vars
        )
        if survey.get("failed"):
            return survey
        if self._task.args.get("locate_only"):
            plan = locate(settings, survey)
        else:
            plan = settle(settings, survey, str(variables.get("vllm_serve_api_key") or "").strip())
        # Each task runs in a fork of ansible-playbook, whose process stands for the run.
        plan["run"] = identify_run(os.getppid(), survey["state"]["lease"])
        discovered = {"ansible_facts": survey["ansible_facts"]} if "ansible_facts" in survey else {}
        return {"changed": False, "plan": plan, "state": survey["state"], **discovered}
