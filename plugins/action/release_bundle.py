# Copyright: The glm_fleet.ampere maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Write a bundle, which takes only the controller, or check one for a host."""

from __future__ import annotations

import json
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from ansible.utils.display import Display

from ..module_utils.bundle import manifest
from ..module_utils.errors import FleetError
from ..module_utils.runtime import origins, settings
from ..module_utils.transfer.meter import Meter
from ..module_utils.weights.listing import parse_listing
from ..plugin_utils.action import Action, plain, run_directory, sources_of, upstream_of
from ..plugin_utils.bundle_writer import Writer, directory_of, model_part, seal
from ..plugin_utils.once import once
from ..plugin_utils.runtime_steps import additions

REPORT_EVERY_S = 30


class ActionModule(Action):
    def act(self, task_vars: dict[str, Any]) -> dict[str, Any]:
        args = plain(self._task.args)
        plan = args["plan"]
        if args["step"] == "write":
            return self._write(plan, settings.parse(args.get("download_environment")), task_vars)
        if args["step"] == "seal":
            return _seal(directory_of(plan), args["writers"])
        if args["step"] == "check":
            return self._check(plan, task_vars)
        return self._call(task_vars, args["step"])

    def _write(self, plan: dict[str, Any], given: Mapping[str, str], task_vars: dict[str, Any]) -> dict[str, Any]:
        plan["runtime"].update(engine=None, tmpdir=None)  # they are the hosts'
        plan["serve"]["environment"] = settings.parse(json.dumps(plan["serve"]["environment"]))  # as text
        writer = Writer(plan, given, self._task.check_mode)
        return {**writer.write(additions(plan, upstream_of(task_vars))), "directory": str(writer.directory)}

    def _check(self, plan: dict[str, Any], task_vars: dict[str, Any]) -> dict[str, Any]:
        directory = directory_of(plan)
        text = manifest.read(directory)
        commits = []
        if origins.revisions(plan):
            parts = manifest.parse(text, directory) if text else self._call(task_vars, "read")["parts"]
            commits = [origin for part in parts for origin in part.get("origins", ())]
        sources = sources_of(plan, additions(plan, upstream_of(task_vars, commits)))
        found = self._call(task_vars, "check", manifest=text, sources=sources)

        def verify(files: dict[str, Any]) -> str:
            if found["copy"]:
                self._call(task_vars, "verify", files=files)
            else:
                with _reporting(directory) as meter:
                    manifest.require_sound(directory, parse_listing(files), meter)
            return "sound"

        for files in found["to_verify"]:
            once(run_directory(), [found["copy"] or str(directory), files], partial(verify, files))
        origin = {"directory": found["directory"] or str(directory), "on_controller": not found["directory"]}
        model = found["model"]
        return {
            "changed": False,
            "supplies": {**found["supplies"], "origin": origin, "commits": commits},
            "model": model and {**origin, **model, "directory": f"{origin['directory']}/{model['directory']}"},
        }

    def _call(self, task_vars: dict[str, Any], step: str, **more: Any) -> dict[str, Any]:
        arguments = {"plan": self._task.args["plan"], "step": step, **more}
        result = dict(self._execute_module("glm_fleet.ampere.release_bundle", arguments, task_vars=task_vars))
        if result.get("failed"):
            raise FleetError(result["msg"])
        return result


@contextmanager
def _reporting(directory: Path) -> Iterator[Meter]:
    meter, done = Meter(), threading.Event()

    def report() -> None:
        while not done.wait(REPORT_EVERY_S):
            Display().display(f"{directory}: {meter.read()}")

    threading.Thread(target=report, daemon=True).start()
    try:
        yield meter
    finally:
        done.set()


def _seal(directory: Path, writers: list[dict[str, Any]]) -> dict[str, Any]:
    ours = [writer for writer in writers if directory_of(writer["plan"]) == directory]
    models = [model_part(writer["plan"], writer["commit"]) for writer in ours if writer["commit"]]
    return seal(directory, [*(part for writer in ours for part in writer["parts"]), *models])
