---
# Run with molecule/lab/run, which adds molecule/lab/base.yml. benchmarks/scale.py measures these hosts.
scenario:
  test_sequence:
    - destroy
    - create
    - converge
    - idempotence
    - destroy
