---
- name: Agree on one image  # noqa: run-once[task]
  ansible.builtin.set_fact:
    _vllm_runtime_routes: "{{ ansible_play_batch | glm_fleet.ampere._image_route(hostvars) }}"
  run_once: true

- name: Refuse a build host that the inventory lacks
  ansible.builtin.fail:
    msg: vllm_runtime_build_host is {{ vllm_release_plan.runtime.build_host }}, which the inventory lacks. Add it there.
  when: (vllm_release_plan.runtime.build_host or inventory_hostname) not in hostvars

- name: Say what a real run would do
  ansible.builtin.debug:
    msg: "{{ 'Take the image from ' ~ _vllm_runtime_route.holder if _vllm_runtime_route.holder else 'Find or build the image' }}."
  changed_when: true
  when: ansible_check_mode and inventory_hostname in _vllm_runtime_route.takers

- name: Arrange the image, on behalf of all who lack it
  ansible.builtin.include_tasks: source.yml
  when: not ansible_check_mode and [inventory_hostname] == _vllm_runtime_route.takers[:1]

- name: Receive the image
  when: not ansible_check_mode and inventory_hostname in _vllm_runtime_route.takers
  vars:
    _vllm_runtime_arranged: "{{ hostvars[_vllm_runtime_route.takers[0]] }}"
    _vllm_runtime_parcel: "{{ _vllm_runtime_arranged._vllm_runtime_offered.parcel | default({}) }}"
    _vllm_runtime_has_packed: "{{ inventory_hostname == _vllm_runtime_route.takers[0] and 'file' in _vllm_runtime_parcel }}"
  module_defaults:
    glm_fleet.ampere.runtime_image:
      plan: "{{ vllm_release_plan }}"
      download_environment: "{{ _vllm_runtime_download_environment }}"
      image: "{{ _vllm_runtime_arranged._vllm_runtime_image }}"
      parcel: "{{ _vllm_runtime_parcel }}"
  block:
    - name: Stop if there is none
      ansible.builtin.fail:
        msg: There is no image, as {{ _vllm_runtime_route.takers[0] }} failed to arrange it. See its error above.
      when: _vllm_runtime_route.takers[0] not in ansible_play_batch

    - name: See where the image's file is to land  # noqa: args[module]
      glm_fleet.ampere.runtime_image:
        step: expect
      register: _vllm_runtime_expected
      failed_when: false  # not yet, as the other hosts may depend on this one

    - name: Pass the file from host to host
      ansible.builtin.include_role:
        name: glm_fleet.ampere.fleet_transfer
        rolespec_validate: false
      vars:
        _fleet_transfer_cargo: "{{ _vllm_runtime_expected.cargo | default(none) }}"
        _fleet_transfer_guests: >-
          {{ [{'host': _vllm_runtime_source, 'cargo': _vllm_runtime_offered.cargo}] if _vllm_runtime_has_packed else [] }}
      when: "'file' in _vllm_runtime_parcel"

    - name: Stop if it had no place
      ansible.builtin.fail:
        msg: "{{ _vllm_runtime_expected.msg }}"
      when: _vllm_runtime_expected.arrival is undefined

    - name: Take the image, and verify its checksum  # noqa: args[module]
      glm_fleet.ampere.runtime_image:
        step: take
        parcel: "{{ _vllm_runtime_expected.arrival }}"
      register: _vllm_runtime_taken

    - name: Note the image
      ansible.builtin.set_fact:
        vllm_runtime_staged: "{{ vllm_runtime_staged | combine(_vllm_runtime_taken.runtime) }}"
  always:
    - name: Remove the packed file  # noqa: args[module]
      glm_fleet.ampere.runtime_image:
        step: tidy
        site: "{{ _vllm_runtime_site }}"
      vars:
        _vllm_runtime_host: "{{ _vllm_runtime_source }}"
      delegate_to: "{{ _vllm_runtime_source | default(inventory_hostname) }}"
      when: _vllm_runtime_has_packed
