---
argument_specs:
  main:
    short_description: Build or adopt the vLLM runtime
    description:
      - Installs the pinned tools, then builds vLLM beside any runtime that is in use. No server is touched.
      - Leaves the facts C(vllm_runtime_staged) and C(vllm_runtime_tools).
    options:
      vllm_runtime_recipe:
        description:
          - How vLLM is made fit.
          - V(bundled) is stock vLLM with this collection's Ampere backend, V(stock) is the same without the backend,
            and V(cpu) serves small models with no GPU.
        type: str
        default: bundled
        choices: [bundled, cpu, stock]
      vllm_runtime_kind:
        description: What holds vLLM.
        type: str
        default: venv
        choices: [venv]
      vllm_runtime_prebuilt:
        description:
          - A Python on the host that already has the recipe's version of vLLM, in place of a build.
          - Nothing is installed into it. What the recipe adds is kept under the root directory.
        type: str
      vllm_runtime_python:
        description:
          - The Python to build on, as a path or a command name.
          - By default the host's own if vLLM supports it, else another on its C(PATH), else one that uv downloads.
        type: str
      vllm_runtime_tools_prebuilt:
        description: A Python on the host that already has huggingface_hub and supervisor, in place of the pinned tools.
        type: str
      vllm_runtime_install_packages:
        description:
          - Install a missing compiler and Python headers with the system's package manager.
          - If false, or without root, the run stops and prints the command.
        type: bool
        default: true
      vllm_runtime_environment:
        description:
          - Environment variables for downloads and builds, such as C(HTTPS_PROXY), C(PIP_INDEX_URL), or
            C(PIP_FIND_LINKS) with C(PIP_NO_INDEX) for a wheelhouse.
          - They may hold credentials. They never reach the server, and changing them rebuilds nothing.
        type: dict
        no_log: true
