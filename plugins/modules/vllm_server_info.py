#!/usr/bin/python
# Copyright: The glm_fleet.ampere maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: vllm_server_info
short_description: Tell what a host serves
description:
  - Reads the host's state and asks the server whether it is ready. Sends no prompt.
author: The glm_fleet.ampere maintainers (!UNKNOWN)
extends_documentation_fragment:
  - glm_fleet.ampere.plan
  - glm_fleet.ampere.plan.read_only
"""

EXAMPLES = r"""
- name: Look at the server
  glm_fleet.ampere.vllm_server_info:
    plan: "{{ vllm_release_plan }}"
  register: found
"""

RETURN = r"""
server:
  description:
    - C(health) is V(serving), V(not ready), V(stopped), V(died), V(gave up) or V(not installed).
    - Where they apply, also C(url), C(curl), C(release), C(verified), C(model), C(runtime), C(kv_cache_tokens), C(log),
      C(uptime_seconds), C(recent_deaths), C(previous) and C(last_failure).
  returned: success
  type: dict
text:
  description: The same as lines to print.
  returned: success
  type: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.entry import run
from ..module_utils.verify.report import status


def main() -> None:
    run(AnsibleModule({"plan": {"type": "dict", "required": True}}, supports_check_mode=True), status)


if __name__ == "__main__":
    main()
