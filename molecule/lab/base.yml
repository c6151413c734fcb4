---
# Molecule settings that all scenarios share.
prerun: false
dependency:
  enabled: false
ansible:
  env:
    ANSIBLE_CONFIG: ${MOLECULE_PROJECT_DIRECTORY}/ansible.cfg
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/inventory.yml
  playbooks:
    create: ../lab/playbooks/create.yml
    converge: ../../playbooks/site.yml
    destroy: ../lab/playbooks/destroy.yml
verifier:
  name: testinfra  # Molecule's name for running pytest
  options:
    p: lab.testing
    verbose: true
    tb: short
    durations: "10"
