---
- name: Do for the user without root what only an administrator can
  hosts: rootless
  remote_user: root
  gather_facts: false
  tasks:
    - name: Install a compiler and Python's headers
      ansible.builtin.apt:
        name: [gcc, libc6-dev, python3-dev]
        install_recommends: false
        update_cache: true
