---
- name: Check the inventory
  ansible.builtin.import_playbook: parts/inventory.yml

- name: Stop the servers until the next boot or the next run of site.yml
  hosts: vllm_hosts
  gather_facts: false
  roles:
    - glm_fleet.ampere.vllm_release
  tasks:
    - name: Stop the server
      glm_fleet.ampere.vllm_server:
        plan: "{{ vllm_release_plan }}"
        state: stopped
