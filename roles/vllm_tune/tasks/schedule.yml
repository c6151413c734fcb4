---
- name: Check the variables, and that the play has one replica  # noqa: run-once[task]
  glm_fleet.ampere._tune:
    step: prepare
  run_once: true
  register: _vllm_tune_run

- name: Make the inventory's plan
  ansible.builtin.import_role:
    name: glm_fleet.ampere.vllm_release
    rolespec_validate: false

- name: Make each candidate's plan
  glm_fleet.ampere._tune:
    step: plan
    run: "{{ _vllm_tune_run }}"
    plan: "{{ vllm_release_plan }}"
    state: "{{ vllm_release_state }}"
  register: _vllm_tune_planned

# Its return to service needs this too, and must not be the first to find a fault.
- name: Check the host
  ansible.builtin.include_role:
    name: glm_fleet.ampere.gpu_preflight
    rolespec_validate: false

- name: Find out which candidates fit the host
  glm_fleet.ampere._tune_inspect:
    plan: "{{ vllm_release_plan }}"
    candidates: "{{ _vllm_tune_planned.candidates }}"
  register: _vllm_tune_inspected

- name: Choose those that fit the whole replica  # noqa: run-once[task]
  glm_fleet.ampere._tune:
    step: schedule
    run: "{{ _vllm_tune_run }}"
    plan: "{{ vllm_release_plan }}"
    candidates: "{{ _vllm_tune_planned.candidates }}"
    # The step names a host that has none.
    inspections: "{{ vllm_release_plan.replica.members | map('extract', hostvars, '_vllm_tune_inspected') | map('default', none) }}"
  run_once: true
  register: _vllm_tune_scheduled

- name: Show the candidates and the time  # noqa: run-once[task]
  glm_fleet.ampere._show:
    msg: "{{ _vllm_tune_scheduled.text }}"
  run_once: true
