---
argument_specs:
  main:
    short_description: Serve the staged release, if it proves correct
    description:
      - Puts the release on trial, verifies it, and makes it current. If it fails, the host goes back to the current one.
      - Needs the roles P(glm_fleet.ampere.vllm_runtime#role) and P(glm_fleet.ampere.model_weights#role) to have run.
    options:
      vllm_serve_options:
        description:
          - "Options of C(vllm serve), such as C({max_model_len: 65536}), over the profile's. A null removes one."
        type: dict
        default: {}
      vllm_serve_environment:
        description: Environment variables for the server, over the recipe's. Not for secrets.
        type: dict
        default: {}
      vllm_serve_host:
        description: The IP address to listen on. Any but loopback needs O(vllm_serve_api_key) or O(vllm_serve_allow_no_key).
        type: str
        default: 127.0.0.1
      vllm_serve_port:
        description: The port to listen on.
        type: int
        default: 8000
      vllm_serve_api_key:
        description: The key that clients must send. Keep it in a vault.
        type: str
        no_log: true
      vllm_serve_allow_no_key:
        description: Listen beyond loopback although no key is set.
        type: bool
        default: false
      vllm_serve_gpus:
        description: The GPUs to use, by their index in C(nvidia-smi). Unset, the first as many as the options need.
        type: list
        elements: str
      vllm_serve_async_scheduling:
        description: Let vLLM schedule the next step while the GPUs run this one. Unset, the profile decides; GLM's says no.
        type: bool
      vllm_serve_mtp_tokens:
        description:
          - Draft this many tokens a step with the model's multi-token prediction layer. V(0) is off.
          - Refused if the weights lack that layer.
        type: int
        default: 0
      vllm_serve_supervisor:
        description: What keeps the server running. V(auto) is systemd where the account has a manager, else supervisord.
        type: str
        default: auto
        choices: [auto, systemd, supervisord]
      vllm_serve_name:
        description: The service's name.
        type: str
        default: vllm
      vllm_serve_restart_limit:
        description: How often a server that dies is restarted within O(vllm_serve_restart_window), before it is left down.
        type: int
        default: 5
      vllm_serve_restart_window:
        description: The seconds for which a death counts towards O(vllm_serve_restart_limit).
        type: int
        default: 7200
      vllm_serve_stop_timeout:
        description: The seconds that a server has to stop before it is killed.
        type: int
        default: 60
      vllm_serve_restart:
        description: Restart the server although nothing changed. Meant for one run, with C(-e).
        type: bool
        default: false
