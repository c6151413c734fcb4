---
# A system account, because logind removes an ordinary user's shared memory at logout.
- name: Create the service account
  ansible.builtin.user:
    name: "{{ vllm_release_plan.release.user }}"
    comment: vLLM server
    system: true
    create_home: false
    home: /nonexistent
    shell: /usr/sbin/nologin
  when: not vllm_release_plan.host.has_account
