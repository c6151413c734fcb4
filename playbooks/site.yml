---
- name: Stage
  ansible.builtin.import_playbook: stage.yml

- name: Activate where no running server has to stop
  hosts: vllm_hosts
  gather_facts: false
  tasks:
    - name: Set aside the hosts whose server has to stop
      ansible.builtin.group_by:
        key: vllm_hosts_to_restart
      changed_when: false
      when: vllm_serve_rehearsal.interrupts

    - name: Activate the others
      ansible.builtin.import_tasks: tasks/activate.yml
      when: not vllm_serve_rehearsal.interrupts

- name: Restart running servers, one first and then a quarter at a time
  hosts: "{{ 'vllm_hosts_to_restart' if 'vllm_hosts_to_restart' in groups else '!all' }}"
  gather_facts: false
  serial: [1, 25%]
  max_fail_percentage: 0
  tasks:
    # Ansible's own limit counts neither unreachable hosts nor those of an earlier play.
    - name: Stop no server once a host has been lost
      ansible.builtin.fail:
        msg: >-
          Activation failed on {{ lost | join(', ') }}, so no more running servers are restarted.
          Mend that, or leave those hosts out with --limit, and run again.
      vars:
        lost: "{{ groups.vllm_hosts_begun | default([]) | difference(groups.vllm_hosts_done | default([])) }}"
      when: lost | length > 0

    - name: Activate
      ansible.builtin.import_tasks: tasks/activate.yml

- name: Sum up
  hosts: vllm_hosts
  gather_facts: false
  tasks:
    - name: Show what is served
      ansible.builtin.debug:
        msg: "{{ vllm_serve_verified.text | default('A real run would do this. ' ~ vllm_serve_switch.msg) }}"
