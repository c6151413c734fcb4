# Copyright (c) The glm_fleet.ampere maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: _agreed_commit
short_description: Choose one commit for the fleet (internal)
description:
  - Internal to the role C(model_weights), and may change in any release.
author: The glm_fleet.ampere maintainers (!UNKNOWN)
positional: mine
options:
  _input:
    description: What each host serves, has pinned, or was told by the Hub.
    type: list
    elements: dict
    required: true
  mine:
    description: This host's own item of the input.
    type: dict
    required: true
"""

EXAMPLES = r"""
commit: "{{ ballots | glm_fleet.ampere._agreed_commit(ballot) }}"
"""

RETURN = r"""
_value:
  description: The commit, or null if no host knows one.
  type: str
"""

from typing import Any

from ..module_utils.weights.agreement import agreed_commit


class FilterModule:
    def filters(self) -> dict[str, Any]:
        return {"_agreed_commit": agreed_commit}
