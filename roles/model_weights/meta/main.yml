---
dependencies:
  - glm_fleet.ampere.vllm_release
