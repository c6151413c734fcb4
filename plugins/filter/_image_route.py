# Copyright: The glm_fleet.ampere maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: _image_route
short_description: Choose one image for the fleet (internal)
description:
  - Internal to the role C(vllm_runtime), and may change in any release.
author: The glm_fleet.ampere maintainers (!UNKNOWN)
positional: me
options:
  _input:
    description: What each host holds, by host.
    type: dict
    required: true
  me:
    description: This host's name.
    type: str
    required: true
"""

EXAMPLES = r"""
route: "{{ holdings | glm_fleet.ampere._image_route(inventory_hostname) }}"
"""

RETURN = r"""
_value:
  description: The C(image), a C(holder) of it, and the C(takers) who lack it.
  type: dict
"""

from typing import Any

from ..module_utils.containers.route import route


class FilterModule:
    def filters(self) -> dict[str, Any]:
        return {"_image_route": route}
