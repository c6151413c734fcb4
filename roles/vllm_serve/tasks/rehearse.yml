---
- name: Rehearse the switch
  glm_fleet.ampere.vllm_server:
    plan: "{{ vllm_release_plan }}"
    runtime: "{{ vllm_runtime_staged }}"
    tools: "{{ vllm_runtime_tools }}"
    weights: "{{ model_weights_staged }}"
    api_key: "{{ vllm_serve_api_key | default(omit) }}"
  check_mode: true
  diff: false
  changed_when: false
  register: vllm_serve_rehearsal
