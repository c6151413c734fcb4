"""The supervisors, by the name that a deployment stores."""

from __future__ import annotations

from ..layout import Layout
from ..state import Deployment
from .supervisor import Supervisor
from .supervisord import Supervisord
from .systemd import Systemd

SUPERVISORS: dict[str, type[Supervisor]] = {"systemd": Systemd, "supervisord": Supervisord}


def supervisor_of(deployment: Deployment, layout: Layout) -> Supervisor:
    launch = deployment["launch"]
    return SUPERVISORS[launch["supervisor"]["kind"]](layout, launch)
