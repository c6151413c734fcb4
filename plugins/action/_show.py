# Copyright: The glm_fleet.ampere maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Like `debug`, but a table stays a table, and a command can be copied, with no ansible.cfg of ours."""

from __future__ import annotations

from textwrap import indent
from typing import Any

from ansible import constants
from ansible.plugins.loader import callback_loader
from ansible.utils.display import Display

from ..plugin_utils.action import Action

# Others may be read by a program, which must get nothing but their own output.
CALLBACKS_FOR_PEOPLE = ("default", "ansible.builtin.default", "awx_display")


class ActionModule(Action):
    _requires_connection = False

    def act(self, task_vars: dict[str, Any]) -> dict[str, Any]:
        text = str(self._task.args["msg"])
        if not _results_are_escaped():
            return {"msg": text, "_ansible_verbose_always": True}
        Display().display(text if self._task.run_once else f"{task_vars['inventory_hostname']}:\n{indent(text, '  ')}")
        return {"msg": text}


def _results_are_escaped() -> bool:
    callback_loader.get("default", class_only=True)  # which declares its options
    result_format = constants.config.get_config_value("result_format", plugin_type="callback", plugin_name="default")
    return constants.DEFAULT_STDOUT_CALLBACK in CALLBACKS_FOR_PEOPLE and result_format == "json"
