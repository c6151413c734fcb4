---
# This machine, with a small model on its CPU. `make demo` runs it.
vllm_hosts:
  hosts:
    localhost:
      ansible_connection: local
      ansible_python_interpreter: "{{ ansible_playbook_python }}"
      vllm_release_profile: smollm2-cpu
      vllm_release_root: ~/.local/share/glm-fleet-demo
      vllm_release_user: "{{ lookup('ansible.builtin.pipe', 'id -un') }}"
      vllm_serve_supervisor: supervisord
