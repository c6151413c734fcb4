---
vllm_hosts:
  hosts:
    gpu-[01:16].example.com:
