---
_vllm_monitoring_named: >-
  {{ vllm_monitoring_dest
     | default('/etc/prometheus/glm-fleet' if 'vllm_monitors' in group_names else '~/glm-fleet-monitoring', true) }}
# On the controller, Ansible would begin a relative path beside the playbook, which lies in the collection.
_vllm_monitoring_dest: >-
  {{ _vllm_monitoring_named | realpath
     if inventory_hostname == 'localhost' and _vllm_monitoring_named is not match('[/~$]') else _vllm_monitoring_named }}
