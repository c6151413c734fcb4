---
vllm_hosts:
  vars:
    lab_builds_vllm: true
  hosts:
    # Real weights and real vLLM, on a host that lacks even a compiler.
    cpu:
      ansible_become: true
      vllm_release_profile: smollm2-cpu
      lab_hub_models: [HuggingFaceTB/SmolLM2-135M-Instruct]
  children:
    # The default profile with no variable of the product set. GPUs, weights and server are stand-ins.
    standins:
      vars:
        lab_gpus: {}
        lab_standin_server: true
      hosts:
        a100:
          ansible_become: true
        rootless:
          lab_sudo: false
          lab_linger: true
