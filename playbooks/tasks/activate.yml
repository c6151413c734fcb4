---
- name: Note that activation has begun
  ansible.builtin.group_by:
    key: vllm_hosts_begun
  changed_when: false

- name: Serve the release
  ansible.builtin.import_role:
    name: glm_fleet.ampere.vllm_serve
    rolespec_validate: false

- name: Note that it is done
  ansible.builtin.group_by:
    key: vllm_hosts_done
  changed_when: false
