---
- name: Serve the release if it proves correct
  block:
    - name: Put the release on trial
      glm_fleet.ampere.vllm_server:
        plan: "{{ vllm_release_plan }}"
        runtime: "{{ vllm_runtime_staged }}"
        tools: "{{ vllm_runtime_tools }}"
        weights: "{{ model_weights_staged }}"
        api_key: "{{ vllm_serve_api_key | default(omit) }}"
      register: vllm_serve_switch

    - name: Wait for the server and verify it
      glm_fleet.ampere.vllm_verify:
        plan: "{{ vllm_release_plan }}"
        full: "{{ vllm_serve_switch is changed }}"
      register: vllm_serve_verified
      when: not (ansible_check_mode and vllm_serve_switch is changed)

    - name: Make the release current  # noqa: no-handler
      glm_fleet.ampere.vllm_server:
        plan: "{{ vllm_release_plan }}"
        state: promoted
      when: vllm_serve_switch is changed

  rescue:
    - name: Go back to the current release
      glm_fleet.ampere.vllm_server:
        plan: "{{ vllm_release_plan }}"
        state: reverted
        cause: "{{ ansible_failed_result.msg }}"
      register: vllm_serve_reverted

    - name: Verify the current release again
      glm_fleet.ampere.vllm_verify:
        plan: "{{ vllm_release_plan }}"
      register: vllm_serve_verified_again
      ignore_errors: true  # so that the first cause is still the last word
      when: vllm_serve_reverted.restart

    - name: Report the failure
      ansible.builtin.fail:
        msg: >-
          {{ ansible_failed_result.msg }} {{ vllm_serve_reverted.msg }}
          {{- ' That one fails too. ' ~ vllm_serve_verified_again.msg if vllm_serve_verified_again is failed else '' }}
