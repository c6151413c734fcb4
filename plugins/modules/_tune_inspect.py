#!/usr/bin/python
# Copyright: The glm_fleet.ampere maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _tune_inspect
short_description: "Internal: Find out which candidates of a tuning fit a host"
description:
  - Puts each candidate to preflight's checks of memory and of the checkpoint, with the weights that the host serves.
  - Fails if the host could not be put back as it is, or if the candidates' port is taken.
author: The glm_fleet.ampere maintainers (!UNKNOWN)
extends_documentation_fragment:
  - glm_fleet.ampere.internal
  - glm_fleet.ampere.plan
  - glm_fleet.ampere.plan.read_only
options:
  candidates:
    description: From M(glm_fleet.ampere._tune).
    type: list
    elements: dict
    required: true
"""

EXAMPLES = r"""
- name: Find out which candidates fit
  glm_fleet.ampere._tune_inspect:
    plan: "{{ vllm_release_plan }}"
    candidates: "{{ planned.candidates }}"
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.entry import run
from ..module_utils.tune.inspection import inspect


def main() -> None:
    options: dict[str, Any] = {
        "plan": {"type": "dict", "required": True},
        "candidates": {"type": "list", "elements": "dict", "required": True},
    }
    run(AnsibleModule(options, supports_check_mode=True), inspect)


if __name__ == "__main__":
    main()
