"""What the action plugins that work with a recipe's files have in common."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.module_utils.common.json import get_encoder
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils.errors import FleetError
from .runtime_sources import collect
from .runtime_steps import Additions, lock
from .upstream import Upstream


class Action(ActionBase):  # type: ignore[misc]
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        try:
            return self.act(task_vars or {})
        except FleetError as error:
            return {"failed": True, "msg": str(error)}
        except OSError as error:
            return {"failed": True, "msg": f"On the controller: {error}. Mend that and run again."}
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)

    def act(self, task_vars: dict[str, Any]) -> dict[str, Any]:
        raise NotImplementedError


def plain(value: Any) -> Any:
    """As a module would get it: plain types, with vaulted values opened."""
    return json.loads(json.dumps(value, cls=get_encoder("tagless")))


def run_directory() -> Path:
    """Shared by the hosts of one run, and gone after it."""
    return Path(constants.DEFAULT_LOCAL_TMP)


def upstream_of(task_vars: Mapping[str, Any], bundled: Sequence[Mapping[str, str]] = ()) -> Upstream:
    return Upstream(run_directory(), partial(_served, task_vars), Display().warning, bundled)


def sources_of(plan: Mapping[str, Any], added: Additions) -> str:
    """All that names the plan's runtime and tools. The tools' lock is as the role's lookup gives it."""
    return json.dumps({**collect(plan["build"], added), "tools": lock("tools").rstrip()})


def _served(task_vars: Mapping[str, Any]) -> Iterator[Mapping[str, str]]:
    for host in task_vars["ansible_play_hosts_all"]:
        current = task_vars["hostvars"][host].get("vllm_release_state", {}).get("current")
        if current:
            yield from current["release"]["runtime"].get("origin", {}).values()
