# Copyright (c) The glm_fleet.ampere maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: patch_proof
short_description: Read from a start-up log whether the patched backend is in use
version_added: 0.1.0
author: The glm_fleet.ampere maintainers (!UNKNOWN)
description:
  - Looks for the two lines that vLLM with pull request 38476 logs on an A100, of its backend and of its indexer.
  - Reads the backend's line in both spellings, that of automatic selection and that of C(--attention-backend).
options:
  _input:
    description: The log of one start of the server.
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Check that the patch is in use
  ansible.builtin.assert:
    that: (log | glm_fleet.ampere.patch_proof).proven
"""

RETURN = r"""
_value:
  description: What the log shows.
  type: dict
  contains:
    proven:
      description: Whether C(TRITON_MLA_SPARSE) was chosen and the indexer fell back to Triton.
      type: bool
    backends:
      description: The attention backends that vLLM chose, in order.
      type: list
      elements: str
    triton_indexer:
      description: Whether the indexer fell back to Triton.
      type: bool
"""

from collections.abc import Callable
from typing import Any

from ..module_utils.patching.proof import patch_proof


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"patch_proof": patch_proof}
