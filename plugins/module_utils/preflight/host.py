"""What the checks share: the plan, and whatever is too slow to read twice."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from ..containers.running import container_pids
from ..errors import FleetError
from ..layout import Layout
from ..serve.starts import Start, server_pids
from . import smi
from .results import UnknownError


class Host:
    def __init__(self, plan: Mapping[str, Any]) -> None:
        self.plan = plan
        self.layout = Layout.of(plan)
        self._pids_seen: set[int] = set()

    def own_pids(self) -> set[int]:
        """Our server's processes, now and at each earlier call, since it may restart while we look."""
        self._pids_seen |= server_pids(self.layout) | container_pids(self.layout)
        start = Start.read(self.layout)
        if start and start.running:
            self._pids_seen.add(start.launcher_pid)  # even where /proc hides another account's details
        return self._pids_seen

    @cached_property
    def survey(self) -> list[smi.Gpu] | FleetError:
        """The GPUs, or why they could not be read."""
        self.own_pids()
        try:
            return smi.parse_gpus(smi.ask("-q", "-x"))
        except FleetError as error:
            return error

    @property
    def all_gpus(self) -> list[smi.Gpu]:
        if isinstance(self.survey, FleetError):
            raise UnknownError("The GPUs could not be read.")
        return self.survey

    @property
    def gpus(self) -> list[smi.Gpu]:
        """Those that the server will use. The others are not our concern."""
        chosen = [gpu for gpu in self.all_gpus if str(gpu["index"]) in self.plan["serve"]["gpus"]]
        if not chosen:
            raise UnknownError("None of the planned GPUs is there.")
        return chosen
