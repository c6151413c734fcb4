---
# Three stand-ins behind a gateway. The two hosts with real vLLM are a fleet of their own, in real.yml.
vllm_gateways:
  hosts:
    gate:
vllm_hosts:
  vars:
    lab_gpus: {}
    lab_standin_server: true
    lab_standin_runtime: true
    vllm_runtime_recipe: stock
    vllm_runtime_prebuilt: /opt/standin/bin/python
    vllm_serve_batch_size: 2
    vllm_serve_environment:
      STANDIN_TOKEN_SECONDS: "0.25"
      STANDIN_FAULT: "{{ fault | default('') }}"
  hosts:
    gpu[1:3]:
real:
  vars:
    lab_builds_vllm: true
    lab_hub_models: [HuggingFaceTB/SmolLM2-135M-Instruct]
  hosts:
    cpu[1:2]:
