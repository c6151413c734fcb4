---
- name: Check that the replica is still whole
  glm_fleet.ampere._tune:
    step: begin
    plan: "{{ vllm_release_plan }}"
    schedule: "{{ _vllm_tune_schedule }}"
    name: "{{ _vllm_tune_name }}"
  register: _vllm_tune_begun

- name: Show how far the run has come
  glm_fleet.ampere._show:
    msg: "{{ _vllm_tune_begun.text }}"
  when: _vllm_tune_leads

- name: Measure the candidate, if it passes its checks
  block:
    - name: Start and verify the candidate
      ansible.builtin.include_role:
        name: glm_fleet.ampere.vllm_serve
        tasks_from: trial
        rolespec_validate: false
      vars:
        vllm_release_plan: "{{ (_vllm_tune_planned.candidates | selectattr('name', '==', _vllm_tune_name) | first).plan }}"
        vllm_runtime_staged: "{{ _vllm_tune_inspected.runtime }}"
        vllm_runtime_tools: "{{ _vllm_tune_inspected.tools }}"
        model_weights_staged: "{{ _vllm_tune_inspected.weights }}"

    - name: Measure the candidate on natural text
      glm_fleet.ampere._tune_measure:
        plan: "{{ vllm_release_plan }}"
        load: "{{ _vllm_tune_run.load }}"
      register: _vllm_tune_measured
      when: _vllm_tune_leads

    - name: Add its figures to the report
      glm_fleet.ampere._tune:
        step: record
        run: "{{ _vllm_tune_run }}"
        schedule: "{{ _vllm_tune_schedule }}"
        name: "{{ _vllm_tune_name }}"
        measured: "{{ _vllm_tune_measured.measured }}"
        kv_cache_tokens: "{{ vllm_serve_verified.summary.kv_cache_tokens }}"
      when: _vllm_tune_leads

  rescue:
    - name: Add its failure to the report
      glm_fleet.ampere._tune:
        step: reject
        run: "{{ _vllm_tune_run }}"
        schedule: "{{ _vllm_tune_schedule }}"
        name: "{{ _vllm_tune_name }}"
        failure: "{{ ansible_failed_result }}"
      when: _vllm_tune_leads
