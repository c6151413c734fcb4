---
- name: Work out what to measure  # noqa: run-once[task]
  glm_fleet.ampere.benchmark_run:
  run_once: true
  register: _vllm_benchmark_run

- name: Measure, and keep a failure for the report
  when: inventory_hostname in _vllm_benchmark_run.senders
  block:
    - name: Find the installation
      ansible.builtin.import_role:
        name: glm_fleet.ampere.vllm_release
        tasks_from: locate

    - name: Run vllm bench serve
      glm_fleet.ampere.benchmark_point:
        plan: "{{ vllm_release_plan }}"
        point: "{{ item }}"
        url: "{{ _vllm_benchmark_run.url }}"
        api_key: "{{ vllm_benchmark_api_key | default(omit, true) }}"
        authorities: "{{ _vllm_benchmark_run.authorities }}"
        timeout: "{{ _vllm_benchmark_run.timeout }}"
      loop: "{{ _vllm_benchmark_run.points }}"
      loop_control:
        label: "{{ item.workload }} at concurrency {{ item.concurrency }}"
      register: _vllm_benchmark_measured

    - name: Keep the results
      ansible.builtin.set_fact:
        _vllm_benchmark_results: "{{ _vllm_benchmark_measured.results }}"

  rescue:
    - name: Keep what there is
      ansible.builtin.set_fact:
        _vllm_benchmark_results: "{{ ansible_failed_result.results | default([ansible_failed_result]) }}"
      failed_when: ansible_check_mode  # which writes no report to fail with

- name: Write the report  # noqa: run-once[task]
  glm_fleet.ampere.benchmark_run:
    conclude: "{{ _vllm_benchmark_run }}"
  run_once: true
  register: _vllm_benchmark_report
  when: not ansible_check_mode

- name: Say where it is  # noqa: run-once[task]
  glm_fleet.ampere._show:
    msg: "{{ _vllm_benchmark_report.msg | default('Check mode sends no load.') }}"
  run_once: true
