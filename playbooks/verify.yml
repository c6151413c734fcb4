---
- name: Check the inventory
  ansible.builtin.import_playbook: parts/inventory.yml

- name: Verify the servers
  hosts: vllm_hosts
  gather_facts: false
  tasks:
    - name: Run the checks
      ansible.builtin.import_role:
        name: glm_fleet.ampere.vllm_verify
        rolespec_validate: false
