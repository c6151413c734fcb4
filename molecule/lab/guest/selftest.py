"""A stand-in for `python -m vllm_ampere selftest` that only says which GPUs it was given."""

import os

print(f"stand-in self-test on GPUs {os.environ['CUDA_VISIBLE_DEVICES']}")
