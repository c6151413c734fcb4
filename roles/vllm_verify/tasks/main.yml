---
- name: Find the installation
  ansible.builtin.import_role:
    name: glm_fleet.ampere.vllm_release
    tasks_from: locate

- name: Verify the server
  glm_fleet.ampere.vllm_verify:
    plan: "{{ vllm_release_plan }}"
  register: vllm_verify_result

- name: Show what the checks saw
  glm_fleet.ampere._show:
    msg: "{{ vllm_verify_result.text }}"
