---
- name: Check every host, and judge the fleet
  vars:
    # Worked out at each use. As a fact, every host would carry a copy of all hosts' results.
    _preflight: "{{ ansible_play_hosts_all | glm_fleet.ampere._preflight_summary(hostvars) }}"
  block:
    - name: Check every host
      block:
        # If no host answers, no later task runs, and an older file would pass for this run's.
        - name: Begin the report
          ansible.builtin.import_tasks: preflight_json.yml

        - name: Run the checks
          ansible.builtin.import_role:
            name: glm_fleet.ampere.gpu_preflight
            rolespec_validate: false

      always:
        - name: Show the fleet  # noqa: run-once[task]
          glm_fleet.ampere._show:
            msg: "{{ _preflight.table }}"
          run_once: true

        - name: Finish the report
          ansible.builtin.import_tasks: preflight_json.yml

    # Ansible's own max_fail_percentage would not count unreachable hosts.
    - name: Stop all hosts if too many have failed  # noqa: run-once[task]
      ansible.builtin.fail:
        msg: "{{ _preflight.refusal }}"
      run_once: true
      when: ansible_play_hosts != ansible_play_hosts_all and _preflight.refusal is not none
