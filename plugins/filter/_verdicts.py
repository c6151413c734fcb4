# Copyright: The glm_fleet.ampere maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: _verdicts
short_description: Collect the hosts' verdicts (internal)
description:
  - Internal to the playbook C(diagnose), and may change in any release.
author: The glm_fleet.ampere maintainers (!UNKNOWN)
positional: hostvars
options:
  _input:
    description: The hosts that were to be examined.
    type: list
    elements: str
    required: true
  hostvars:
    description: Ansible's variable of that name.
    type: dict
    required: true
"""

EXAMPLES = r"""
verdicts: "{{ ansible_play_hosts | glm_fleet.ampere._verdicts(hostvars) }}"
"""

RETURN = r"""
_value:
  description: By host, its verdict, or why it has none.
  type: dict
"""

from typing import Any

from ..plugin_utils.verdicts import verdicts


class FilterModule:
    def filters(self) -> dict[str, Any]:
        return {"_verdicts": verdicts}
