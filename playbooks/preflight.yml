---
- name: Check the inventory
  ansible.builtin.import_playbook: parts/inventory.yml

- name: Check the hosts
  hosts: vllm_hosts
  gather_facts: false
  roles:
    - glm_fleet.ampere.gpu_preflight
