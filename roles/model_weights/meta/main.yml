---
galaxy_info:
  author: The glm_fleet.ampere maintainers
  description: Put a verified snapshot of the model on every host
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
  standalone: false
dependencies:
  - glm_fleet.ampere.vllm_release
