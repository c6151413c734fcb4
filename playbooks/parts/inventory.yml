---
# Without this, Ansible skips every play of an empty inventory and reports success.
- name: Check the inventory
  hosts: "{{ 'localhost' if groups.get('vllm_hosts') else 'all:localhost' }}"  # a --limit may leave localhost out
  gather_facts: false
  become: false
  tasks:
    - name: Refuse an empty fleet  # noqa: run-once[task]
      ansible.builtin.fail:
        msg: >-
          The inventory has no host in the group vllm_hosts. Add your GPU hosts to that group,
          and name the inventory with -i, as in `-i inventories/single-host`.
      run_once: true
      when: not groups.get('vllm_hosts')
