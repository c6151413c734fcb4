# Copyright (c) The glm_fleet.ampere maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: patch_problems
short_description: Tell from its source whether a patched vLLM is sound
version_added: 0.1.0
author: The glm_fleet.ampere maintainers (!UNKNOWN)
description:
  - Checks that the files of pull request 38476 are there, that the backend is registered and offered on an A100, that
    the indexer dispatches rightly and warns instead of raising, that both Ampere fixes are in, that no conflict marker
    is left, that the change is Python only, and that the base is new enough for GLM-5.2.
  - Finds a module or name that the overlay imports and the base lacks, and a name that the base imports and the
    overlay drops.
  - Reads source only. Given just some of the package's files, it judges those.
positional: overlay
options:
  _input:
    description: The text of each file, by path within the C(vllm) package. A compiled module may map to empty text.
    type: dict
    required: true
  overlay:
    description:
      - Files to lay over those, in the same shape.
      - The result is then judged as M(glm_fleet.ampere.vllm_patch) would leave it, that is, with both fixes applied.
    type: dict
"""

EXAMPLES = r"""
- name: Check that the overlay fits
  ansible.builtin.assert:
    that: sources | glm_fleet.ampere.patch_problems(overlay) == []
"""

RETURN = r"""
_value:
  description: What is missing or would break, each with its remedy. Empty if all is sound.
  type: list
  elements: str
"""

from collections.abc import Callable
from typing import Any

from ..module_utils.patching.analysis import patch_problems


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"patch_problems": patch_problems}
