"""A task that runs on the controller alone, for a role whose variables are no part of the plan."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ansible.utils.path import unfrackpath

from .action import Action
from .settings import role_settings, role_specs


class ControllerAction(Action):
    _requires_connection = False

    def settings(self, role: str, task_vars: dict[str, Any]) -> dict[str, Any]:
        """An empty variable is an unset one, and a path is made absolute."""
        specs = role_specs(role)
        given = self.values((f"{role}_{name}" for name in specs), task_vars)
        settings = role_settings(role, {name: value for name, value in given.items() if value != ""})
        for name in (name for name, spec in specs.items() if spec["type"] == "path" and settings[name]):
            settings[name] = unfrackpath(settings[name], follow=False, basedir=str(Path.cwd()))
        return settings
