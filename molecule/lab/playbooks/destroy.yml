---
- name: Destroy the lab's hosts
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Destroy the hosts and the Hub's stand-in
      ansible.builtin.command:
        argv: ["{{ playbook_dir }}/../run", "{{ lookup('env', 'MOLECULE_SCENARIO_NAME') }}", destroy]
      changed_when: true
