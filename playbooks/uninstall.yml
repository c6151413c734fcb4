---
- name: Check the inventory
  ansible.builtin.import_playbook: parts/inventory.yml

- name: Remove all but the weights
  hosts: vllm_hosts
  gather_facts: false
  roles:
    - glm_fleet.ampere.vllm_release
  tasks:
    - name: Remove the server
      glm_fleet.ampere.vllm_server:
        plan: "{{ vllm_release_plan }}"
        state: absent
