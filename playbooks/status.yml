---
- name: Check the inventory
  ansible.builtin.import_playbook: parts/inventory.yml

- name: Show what the hosts serve
  hosts: vllm_hosts
  gather_facts: false
  tasks:
    - name: Find the installation
      ansible.builtin.import_role:
        name: glm_fleet.ampere.vllm_release
        tasks_from: locate

    - name: Look at the server
      glm_fleet.ampere.vllm_server_info:
        plan: "{{ vllm_release_plan }}"
      register: vllm_serve_status

    - name: Show its status
      ansible.builtin.debug:
        msg: "{{ vllm_serve_status.text }}"
