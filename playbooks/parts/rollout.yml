---
- name: Activate where no running server has to stop
  hosts: vllm_hosts
  gather_facts: false
  tasks:
    - name: Move no server behind a gateway's back  # noqa: run-once[task]
      glm_fleet.ampere.rollout:
        step: begin
      run_once: true

    - name: Sort the hosts into batches
      ansible.builtin.group_by:
        key: "{{ _vllm_serve_arranged.turns[inventory_hostname].group }}"
        parents: "{{ 'all' if _vllm_serve_arranged.turns[inventory_hostname].group == 'vllm_hosts_at_once' else 'vllm_hosts_to_restart' }}"
      changed_when: false

    - name: Activate
      ansible.builtin.import_tasks: ../tasks/activate.yml
      when: "'vllm_hosts_at_once' in group_names"

- name: Restart running servers, the unhealthy ones first, then a canary, then batches
  hosts: "{{ _vllm_serve_batches or '!all' }}"
  serial: "{{ _vllm_serve_batches | map('extract', groups) | map('length') | list }}"
  gather_facts: false
  max_fail_percentage: 0
  vars:
    _vllm_serve_batches: "{{ groups | select('match', 'vllm_hosts_batch_[0-9]+$') | sort }}"
  tasks:
    - name: Admit the batch
      ansible.builtin.import_tasks: ../tasks/admit.yml

    - name: Activate
      ansible.builtin.import_tasks: ../tasks/activate.yml
      when: not _vllm_serve_admitted.deferred

- name: Let the gateways forget the keys and ports that are out of use
  ansible.builtin.import_playbook: ../gateway.yml

- name: Sum up
  hosts: vllm_hosts
  gather_facts: false
  tasks:
    - name: Find what became of the host
      glm_fleet.ampere.rollout:
        step: sum_up
      register: _vllm_serve_summed

    - name: Note the outcome
      ansible.builtin.set_fact:
        vllm_serve_outcome: "{{ _vllm_serve_summed.outcome }}"

    - name: Show what is served
      glm_fleet.ampere._show:
        msg: "{{ _vllm_serve_summed.text }}"
