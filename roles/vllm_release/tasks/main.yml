---
- name: Make the plan
  glm_fleet.ampere.release_plan:
  register: vllm_release_made

- name: Hand the plan to the other roles
  ansible.builtin.set_fact:
    vllm_release_plan: "{{ vllm_release_made.plan }}"
    vllm_release_state: "{{ vllm_release_made.state }}"
