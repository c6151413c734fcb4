---
ansible_become: true

# The weights take 474 GB.
vllm_release_root: /data/glm-fleet

# Only the gateway needs this key. Fence the hosts off from everyone else; see docs/guides/fleet.md.
# Put a value from `ansible-vault encrypt_string` here, or export the key before the run.
vllm_serve_api_key: "{{ lookup('ansible.builtin.env', 'VLLM_API_KEY') }}"
vllm_serve_host: 0.0.0.0

# Nearly a million tokens of context on each host, and 256 GiB of RAM for idle conversations; see docs/guides/sizing.md.
vllm_serve_preset: long_context

# A rollout restarts up to four hosts at a time, and keeps at least half of them serving.
vllm_serve_batch_size: 4
vllm_serve_min_healthy: 50%
