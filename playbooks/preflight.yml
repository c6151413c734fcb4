---
- name: Check the inventory
  ansible.builtin.import_playbook: parts/inventory.yml

- name: Check the hosts
  hosts: vllm_hosts
  gather_facts: false
  tasks:
    - name: Run the checks
      ansible.builtin.import_role:
        name: glm_fleet.ampere.gpu_preflight
        rolespec_validate: false
