---
- name: Ask vLLM whether it takes the options
  glm_fleet.ampere.vllm_options:
    plan: "{{ vllm_release_plan }}"
    runtime: "{{ vllm_runtime_staged }}"
