"""Swap in stand-ins for the two commands that need GPUs. Every other use of the runtime is real.

The host's Python imports this at start, in any venv. The process keeps its command line and environment.
"""

import sys

COMMANDS = (["-m", "vllm.entrypoints.cli.main", "serve"], ["-m", "vllm_ampere", "selftest"])

if sys.orig_argv[1:4] in COMMANDS:
    sys.path.insert(0, "/usr/local/lib/standins")
