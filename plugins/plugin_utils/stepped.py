"""An action that has several steps, and may call its module any number of times in each."""

from __future__ import annotations

import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.plugins.action import ActionBase

from ..module_utils.errors import FleetError
from .action import plain
from .once import once


class ModuleFailed(FleetError):
    pass


class SteppedAction(ActionBase):  # type: ignore[misc]
    """The option `step` names the method, less its prefix `step_`."""

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        self.variables, self.args = task_vars or {}, plain(self._task.args)
        self.host = str(self._task.delegate_to or self.variables["inventory_hostname"])
        try:
            return {"changed": False, **getattr(self, f"step_{self.args['step']}")()}
        except FleetError as error:
            return {**error.details, "failed": True, "msg": str(error)}
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)

    def call(self, module: str, arguments: Mapping[str, Any], python: str | None = None) -> dict[str, Any]:
        variables = {**self.variables, "ansible_python_interpreter": python} if python else self.variables
        result = dict(self._execute_module(f"glm_fleet.ampere.{module}", dict(arguments), task_vars=variables))
        if result.get("failed"):
            raise ModuleFailed(result.pop("msg", "The module failed."), **result)
        return result

    def token(self, purpose: str) -> str:
        """Random, and the same for all hosts of this run."""
        return once(Path(constants.DEFAULT_LOCAL_TMP), purpose, lambda: secrets.token_hex(24))

    def own(self, variable: str) -> Any:
        """From the inventory, as a host outside the play has no plan."""
        return plain(self.variables["hostvars"][self.host].get(variable))
