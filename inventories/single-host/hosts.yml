---
# One host with eight A100s of 80 GB needs no variable. Leave out ansible_become if you have no root there.
vllm_hosts:
  hosts:
    gpu-01.example.com:
      ansible_become: true
