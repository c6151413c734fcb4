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
      ansible.builtin.import_role:
        name: glm_fleet.ampere.vllm_serve
      when: not vllm_serve_rehearsal.interrupts

- name: Restart running servers, one first and then a quarter at a time
  hosts: "{{ 'vllm_hosts_to_restart' if 'vllm_hosts_to_restart' in groups else '!all' }}"
  gather_facts: false
  serial: [1, 25%]
  max_fail_percentage: 0
  roles:
    - glm_fleet.ampere.vllm_serve

- name: Sum up
  hosts: vllm_hosts
  gather_facts: false
  tasks:
    - name: Show what is served
      ansible.builtin.debug:
        msg: "{{ vllm_serve_verified.text | default('A real run would do this. ' ~ vllm_serve_switch.msg) }}"
