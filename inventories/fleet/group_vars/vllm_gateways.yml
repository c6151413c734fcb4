---
ansible_become: true

# One key for each client. To rotate one, add the new key under another name, and remove the old one later.
vllm_gateway_api_keys:
  first-team: "{{ lookup('ansible.builtin.env', 'FIRST_TEAM_API_KEY') }}"

# Put the two files in .tls/ beside hosts.yml, where Ansible does not take them for inventories and git ignores them.
# The lookup opens one that `ansible-vault encrypt` has encrypted.
vllm_gateway_tls_certificate: "{{ lookup('ansible.builtin.file', inventory_dir ~ '/.tls/gateway.crt') }}"
vllm_gateway_tls_key: "{{ lookup('ansible.builtin.file', inventory_dir ~ '/.tls/gateway.key') }}"

vllm_gateway_metrics_port: 8405
