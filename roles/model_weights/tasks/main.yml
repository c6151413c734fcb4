---
- name: Get the tools environment
  ansible.builtin.include_role:
    name: glm_fleet.ampere.vllm_runtime
    tasks_from: tools
  when: vllm_runtime_tools is undefined

- name: Stage the weights
  vars:
    __model_weights: "{{ vllm_release_plan.weights }}"
    # The tools are absent only in check mode on a bare host.
    __model_weights_python: "{{ vllm_runtime_tools.python if vllm_runtime_tools.present else vllm_release_plan.host.python }}"
  module_defaults:
    glm_fleet.ampere.model_snapshot:
      repo: "{{ __model_weights.repo }}"
      revision: "{{ __model_weights.revision }}"
      update: "{{ __model_weights['update'] }}"
      dest: "{{ __model_weights.dest or vllm_release_plan.release.root ~ '/models' }}"
      source: "{{ __model_weights.source or omit }}"
      offline: "{{ __model_weights.offline }}"
      include: "{{ __model_weights.include or [] }}"
      exclude: "{{ __model_weights.exclude or [] }}"
      endpoint: "{{ __model_weights.endpoint or omit }}"
      token: "{{ model_weights_token | default(omit, true) }}"
      reader: "{{ vllm_release_plan.release.user }}"
  block:
    # Every host answers, not one for all: that one might fail, or lack the fleet's pin.
    - name: Ask which commit the revision names  # noqa: args[module]
      glm_fleet.ampere.model_snapshot:
        resolve_only: true
      vars:
        ansible_python_interpreter: "{{ __model_weights_python }}"
      environment: "{{ __model_weights.environment or {} }}"
      register: __model_weights_resolved
      failed_when: false

    - name: Tell the other hosts
      ansible.builtin.set_fact:
        __model_weights_ballot:
          repo: "{{ __model_weights.repo }}"
          ref: "{{ __model_weights.revision }}"
          update: "{{ __model_weights['update'] }}"
          served: "{{ vllm_release_state.current.release.model | default(none) }}"
          resolved: "{{ __model_weights_resolved }}"

    - name: Agree on one commit
      ansible.builtin.set_fact:
        __model_weights_commit: >-
          {{ ansible_play_hosts_all | map('extract', hostvars, '__model_weights_ballot') | select('defined')
             | glm_fleet.ampere._agreed_commit(__model_weights_ballot) }}

    - name: Stop if no host could name it
      ansible.builtin.fail:
        msg: "{{ __model_weights_resolved.msg }}"
      when: __model_weights_commit is none and 'revision' not in __model_weights_resolved

    - name: Download or adopt the snapshot, and verify it  # noqa: args[module]
      glm_fleet.ampere.model_snapshot:
        commit: "{{ __model_weights_commit or omit }}"
      vars:
        ansible_python_interpreter: "{{ __model_weights_python }}"
      environment: "{{ __model_weights.environment or {} }}"
      register: __model_weights_snapshot

    - name: Name the staged weights
      ansible.builtin.set_fact:
        model_weights_staged:
          repo: "{{ __model_weights.repo }}"
          ref: "{{ __model_weights.revision }}"
          revision: "{{ __model_weights_snapshot.revision }}"
          path: "{{ __model_weights_snapshot.path }}"
          present: "{{ __model_weights_snapshot.present }}"
          size_bytes: "{{ __model_weights_snapshot.size_bytes }}"
          config: "{{ __model_weights_snapshot.config }}"
