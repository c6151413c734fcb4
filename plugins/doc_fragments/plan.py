# Copyright: The glm_fleet.ampere maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  plan:
    description: The fact C(vllm_release_plan), from the role P(glm_fleet.ampere.vllm_release#role).
    type: dict
    required: true
"""

    READ_ONLY = r"""
options: {}
attributes:
  check_mode:
    description: Can run in check mode and predict whether it would change anything.
    details: It never changes anything.
    support: full
  diff_mode:
    description: Returns what changed, or would change, in diff mode.
    details: It never changes anything.
    support: N/A
  idempotent:
    description: A second run with the same arguments changes nothing.
    support: full
"""

    CHANGES = r"""
options: {}
attributes:
  check_mode:
    description: Can run in check mode and predict whether it would change anything.
    support: full
  diff_mode:
    description: Returns what changed, or would change, in diff mode.
    support: full
  idempotent:
    description: A second run with the same arguments changes nothing.
    support: full
"""
