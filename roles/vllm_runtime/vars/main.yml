---
# One text, because Ansible masks each value of a secret mapping, even a 1, wherever it occurs in a result.
_vllm_runtime_download_environment: "{{ vllm_runtime_environment | to_json if vllm_runtime_environment | default({}) else '' }}"

# What each host of the play found.
_vllm_runtime_holdings: >-
  {{ dict(ansible_play_batch | zip(ansible_play_batch | map('extract', hostvars, ['vllm_runtime_build_result', 'holding'])
                                                      | map('default', none))) }}

# The places of the host _vllm_runtime_host, which has no plan if it is outside the play.
_vllm_runtime_site:
  name: "{{ _vllm_runtime_host }}"
  root: "{{ _vllm_runtime_its.vllm_release_plan.release.root | default(_vllm_runtime_its.vllm_release_root) | default(none) }}"
  engine: "{{ _vllm_runtime_its.vllm_release_plan.runtime.engine | default(_vllm_runtime_its.vllm_runtime_engine) | default(none) }}"
  tmpdir: "{{ _vllm_runtime_its.vllm_release_plan.runtime.tmpdir | default(_vllm_runtime_its.vllm_runtime_tmpdir) | default(none) }}"
_vllm_runtime_its: "{{ hostvars[_vllm_runtime_host] }}"
