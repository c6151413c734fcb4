#!/usr/bin/python
# Copyright: The glm_fleet.ampere maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _tune
short_description: "Internal: Plan the candidates of a tuning, and report on them"
description:
  - Runs on the controller. The role P(glm_fleet.ampere.vllm_tune#role) calls it.
author: The glm_fleet.ampere maintainers (!UNKNOWN)
extends_documentation_fragment:
  - glm_fleet.ampere.internal
attributes:
  check_mode:
    description: Can run in check mode and predict whether it would change anything.
    details: The role stops after V(schedule), as nothing is measured.
    support: partial
options:
  step:
    description:
      - V(prepare) checks the variables C(vllm_tune_*), and that the play has one replica.
      - V(plan) makes each candidate's plan for this host.
      - V(schedule) chooses the candidates to start, and estimates the time.
      - V(begin) checks that the replica is still whole, and says how far the run has come.
      - V(record) and V(reject) add a candidate's figures, or its failure, to the report.
      - V(report) gives the report as text.
    type: str
    required: true
    choices: [prepare, plan, schedule, begin, record, reject, report]
  run:
    description: What V(prepare) returned.
    type: dict
  plan:
    description: The fact C(vllm_release_plan).
    type: dict
  state:
    description: The fact C(vllm_release_state).
    type: dict
  candidates:
    description: What V(plan) returned.
    type: list
    elements: dict
  inspections:
    description: The result of M(glm_fleet.ampere._tune_inspect) on each host of the replica.
    type: list
    elements: dict
  schedule:
    description: What V(schedule) returned.
    type: dict
  name:
    description: The candidate.
    type: str
  measured:
    description: What M(glm_fleet.ampere._tune_measure) returned.
    type: dict
  kv_cache_tokens:
    description: What the candidate's log says that its KV cache holds.
    type: int
  failure:
    description: The result of the task that failed.
    type: dict
"""

EXAMPLES = r"""
- name: Check the variables
  glm_fleet.ampere._tune:
    step: prepare
"""
