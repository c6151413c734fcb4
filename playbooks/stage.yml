---
- name: Check the inventory
  ansible.builtin.import_playbook: parts/inventory.yml

- name: Stage the release beside whatever is serving
  hosts: vllm_hosts
  gather_facts: false
  roles:
    - glm_fleet.ampere.gpu_preflight
  tasks:
    - name: Provide the service account
      ansible.builtin.import_role:
        name: glm_fleet.ampere.vllm_release
        tasks_from: account

    - name: Build the runtime
      ansible.builtin.import_role:
        name: glm_fleet.ampere.vllm_runtime

    - name: Check the options, before the long download
      ansible.builtin.import_role:
        name: glm_fleet.ampere.vllm_serve
        tasks_from: options

    - name: Fetch the weights
      ansible.builtin.import_role:
        name: glm_fleet.ampere.model_weights

    - name: Find out what serving it would take
      ansible.builtin.import_role:
        name: glm_fleet.ampere.vllm_serve
        tasks_from: rehearse
