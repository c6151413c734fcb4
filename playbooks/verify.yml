---
- name: Check the inventory
  ansible.builtin.import_playbook: parts/inventory.yml

- name: Verify the servers
  hosts: vllm_hosts
  gather_facts: false
  roles:
    - glm_fleet.ampere.vllm_verify
