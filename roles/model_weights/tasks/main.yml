---
- name: Get the tools environment
  ansible.builtin.include_role:
    name: glm_fleet.ampere.vllm_runtime
    tasks_from: tools
  when: vllm_runtime_tools is undefined

- name: Stage the weights
  vars:
    _model_weights: "{{ vllm_release_plan.weights }}"
    # The tools are absent only in check mode on a bare host.
    ansible_python_interpreter: "{{ (vllm_runtime_tools if vllm_runtime_tools.present else vllm_release_plan.host).python }}"
  module_defaults:
    glm_fleet.ampere.model_snapshot:
      repo: "{{ _model_weights.repo }}"
      revision: "{{ _model_weights.revision }}"
      update: "{{ _model_weights['update'] }}"
      dest: "{{ _model_weights.dest or vllm_release_plan.release.root ~ '/models' }}"
      source: "{{ _model_weights.source or omit }}"
      offline: "{{ _model_weights.offline }}"
      include: "{{ _model_weights.include or [] }}"
      exclude: "{{ _model_weights.exclude or [] }}"
      endpoint: "{{ _model_weights.endpoint or omit }}"
      token: "{{ model_weights_token | default(omit, true) }}"
      download_environment: "{{ model_weights_environment | to_json if model_weights_environment | default({}) else omit }}"
      reader: "{{ vllm_release_plan.release.user }}"
  block:
    # Every host answers, not one for all: that one might fail, or lack the fleet's pin.
    - name: Ask which commit the revision names  # noqa: args[module]
      glm_fleet.ampere.model_snapshot:
        resolve_only: true
      register: _model_weights_resolved
      failed_when: false

    - name: Tell the other hosts
      ansible.builtin.set_fact:
        _model_weights_ballot:
          repo: "{{ _model_weights.repo }}"
          ref: "{{ _model_weights.revision }}"
          update: "{{ _model_weights['update'] }}"
          served: "{{ vllm_release_state.current.release.model | default(none) }}"
          failed: "{{ vllm_release_state.failed | default([]) | map(attribute='model.revision') }}"
          resolved: "{{ _model_weights_resolved }}"

    - name: Agree on one commit
      ansible.builtin.set_fact:
        _model_weights_commit: >-
          {{ ansible_play_hosts_all | map('extract', hostvars, '_model_weights_ballot') | select('defined')
             | glm_fleet.ampere._agreed_commit(_model_weights_ballot) }}

    - name: Stop if no host could name it
      ansible.builtin.fail:
        msg: "{{ _model_weights_resolved.msg }}"
      when: _model_weights_commit is none and 'revision' not in _model_weights_resolved

    - name: Download or adopt the snapshot, and verify it  # noqa: args[module]
      glm_fleet.ampere.model_snapshot:
        commit: "{{ _model_weights_commit or omit }}"
      register: _model_weights_snapshot

    - name: Name the staged weights
      ansible.builtin.set_fact:
        model_weights_staged:
          repo: "{{ _model_weights.repo }}"
          ref: "{{ _model_weights.revision }}"
          revision: "{{ _model_weights_snapshot.revision }}"
          path: "{{ _model_weights_snapshot.path }}"
          present: "{{ _model_weights_snapshot.present }}"
          size_bytes: "{{ _model_weights_snapshot.size_bytes }}"
          config: "{{ _model_weights_snapshot.config }}"
