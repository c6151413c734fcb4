# Copyright: The glm_fleet.ampere maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: vllm_args
short_description: Turn vLLM's options into its argument list
description:
  - Names may have dashes or underscores. V(true) gives C(--name), V(false) gives C(--no-name), and null gives nothing.
  - A mapping becomes JSON, and a list becomes several values.
  - Sizes take vLLM's suffixes, so V(32k) is 32,000 and V(32K) is 32,768.
  - Refuses what cannot work on Ampere, such as an fp8 KV cache, values out of range, and secrets.
author: The glm_fleet.ampere maintainers (!UNKNOWN)
options:
  _input:
    description: The options of C(vllm serve).
    type: dict
    required: true
"""

EXAMPLES = r"""
# ['--max-model-len', '32768', '--no-async-scheduling']
arguments: "{{ {'max_model_len': 32768, 'async_scheduling': false} | glm_fleet.ampere.vllm_args }}"
"""

RETURN = r"""
_value:
  description: The arguments, in the options' order.
  type: list
  elements: str
"""

from collections.abc import Callable, Mapping
from typing import Any

from ansible.errors import AnsibleFilterError

from ..module_utils.errors import FleetError
from ..module_utils.plan.options import to_arguments


def vllm_args(options: Mapping[str, Any]) -> list[str]:
    try:
        return to_arguments(options)
    except FleetError as error:
        raise AnsibleFilterError(str(error)) from None


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"vllm_args": vllm_args}
