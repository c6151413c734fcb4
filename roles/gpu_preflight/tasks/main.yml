---
- name: Check the host
  glm_fleet.ampere.gpu_preflight:
    plan: "{{ vllm_release_plan }}"
  register: gpu_preflight_report
