---
- name: Take the hosts to a verified server
  ansible.builtin.import_playbook: playbooks/site.yml
