# Copyright: The glm_fleet.ampere maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Send a recipe's files along with the module, so that an unchanged runtime takes one round trip."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils.errors import FleetError
from ..plugin_utils.runtime_sources import collect
from ..plugin_utils.runtime_steps import additions
from ..plugin_utils.upstream import Upstream


class ActionModule(ActionBase):  # type: ignore[misc]
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        try:
            return self._stage(self._task.args["plan"], task_vars or {})
        except FleetError as error:
            return {"failed": True, "msg": str(error)}
        except OSError as error:
            return {
                "failed": True,
                "msg": f"The controller could not prepare the build: {error}. Mend that and run again.",
            }
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)

    def _stage(self, plan: Mapping[str, Any], task_vars: dict[str, Any]) -> dict[str, Any]:
        upstream = Upstream(Path(constants.DEFAULT_LOCAL_TMP), partial(_served, task_vars), Display().warning)
        added = additions(plan, upstream)
        # Look first, so that git is left alone unless there is something to build.
        checking = self._task.check_mode
        result = self._call(collect(plan["build"], added), task_vars, check_mode=checking or bool(added.fetchers))
        if added.fetchers and not checking and result.get("changed") and not result.get("failed"):
            added.files.update({path: fetch() for path, fetch in added.fetchers.items()})
            result = self._call(collect(plan["build"], added), task_vars, check_mode=False)
        elif added.fetchers and not checking and "holding" in result:
            # The look did not try the image with the GPUs.
            result = self._call(collect(plan["build"], added), task_vars, check_mode=False)
        if added.origin and "runtime" in result:
            result["runtime"]["origin"] = added.origin
        return result

    def _call(self, sources: Mapping[str, Any], task_vars: dict[str, Any], check_mode: bool) -> dict[str, Any]:
        arguments = {**self._task.args, "sources": json.dumps(sources)}
        asked, self._task.check_mode = self._task.check_mode, check_mode
        try:
            return dict(self._execute_module("glm_fleet.ampere.runtime_build", arguments, task_vars=task_vars))
        finally:
            self._task.check_mode = asked


def _served(task_vars: Mapping[str, Any]) -> Iterator[Mapping[str, str]]:
    for host in task_vars["ansible_play_hosts_all"]:
        current = task_vars["hostvars"][host].get("vllm_release_state", {}).get("current")
        if current:
            yield from current["release"]["runtime"].get("origin", {}).values()
