# Copyright: The glm_fleet.ampere maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Send a recipe's files along with the module, so that a build takes one round trip."""

from __future__ import annotations

import json
from typing import Any

from ansible.plugins.action import ActionBase

from ..plugin_utils.runtime_sources import collect


class ActionModule(ActionBase):  # type: ignore[misc]
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        arguments = {**self._task.args, "sources": json.dumps(collect(self._task.args["plan"]["build"]))}
        return dict(self._execute_module("glm_fleet.ampere.runtime_build", arguments, task_vars=task_vars))
