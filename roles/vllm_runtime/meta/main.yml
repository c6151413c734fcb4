---
galaxy_info:
  author: The glm_fleet.ampere maintainers
  description: Build or adopt the vLLM runtime, and the tools that the other roles use.
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
dependencies:
  - glm_fleet.ampere.vllm_release
