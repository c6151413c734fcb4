---
- name: Do what the site's administrator would have done
  hosts: all
  remote_user: root
  gather_facts: false
  strategy: ansible.builtin.free  # noqa: run-once[play]
  tasks:
    - name: Set the host up for containers
      ansible.builtin.script:
        cmd: files/site.sh
        creates: /dev/fuse

    - name: Offer a stand-in for NVIDIA's toolkit
      ansible.builtin.script:
        cmd: files/toolkit.sh
        creates: /srv/nvidia
      when: "'standins' in group_names"

    - name: Put Apptainer on the PATH
      ansible.builtin.file:
        src: /opt/apptainer/bin/apptainer
        dest: /usr/local/bin/apptainer
        state: link
      when: inventory_hostname in ['depot', 'cpu-sif']

    - name: Install Docker and a registry
      ansible.builtin.apt:
        name: [docker.io, docker-registry]
        install_recommends: false
        update_cache: true
      when: inventory_hostname == 'depot'

    - name: Publish the base image
      ansible.builtin.script:
        cmd: files/depot.sh
        creates: /var/lib/docker-registry/docker
      when: inventory_hostname == 'depot'
