---
ancestor:
releases:
  0.1.0:
    changes:
      release_summary: The first release.
    release_date: "2026-12-25"
  0.2.0:
    changes:
      release_summary: Fleets, day two, several hosts for one model, and Slurm.
      major_changes:
        - Weights and images pass from host to host. The playbook ``bundle`` packs them for a site with no network.
        - A rollout drains each replica, keeps a minimum in service, and can be undone with ``rollback``.
        - New roles ``vllm_gateway``, ``vllm_monitoring``, ``fleet_schedule``, ``fleet_transfer`` and ``vllm_benchmark``.
        - Hosts that share ``vllm_serve_replica`` form one server on Ray. ``slurm`` is a supervisor.
        - Preflight checks ECC, Xids, NVLink, the fabric manager and capacity. New playbooks ``diagnose`` and ``prune``.
      minor_changes:
        - The recipes ``bundled`` and ``cpu`` get a new runtime, so their servers restart once.
        - A restart that would leave no other replica in service is refused. ``vllm_serve_min_healthy=0`` allows it.
        - A pending or failed row remap fails the check ``ecc``, which can be waived.
        - A watchdog restarts a hung server. To read Xids, the account ``vllm`` joins the group ``systemd-journal``.
        - Hosts listen for each other while they fetch weights or images, and with root a missing rsync is installed.
        - A new host takes the weights from hosts outside ``--limit``, which are only read.
        - A mistyped variable is reported.
      bugfixes:
        - Pipeline stages begin on a layer that owns an indexer, and MTP with a pipeline is refused before the start.
    release_date: "2026-12-25"
  0.3.0:
    changes:
      release_summary: An installable collection, other distributions, and a fleet of a hundred.
      major_changes:
        - The collection installs from its archive or from git, and has an execution environment for AWX.
        - Ubuntu, RHEL and its rebuilds are provided for, with SELinux enforcing. Only Debian is tested.
      minor_changes:
        - Every recipe but ``stock`` gets a new runtime, as does the Ray variant, so their servers restart once.
        - New preflight checks ``glibc``, ``noexec``, ``apparmor`` and ``slurm`` can refuse a host, and ``fapolicyd`` and ``firewalld`` warn.
        - Podman before 4.1 with GPUs, HAProxy 1.8, and a gateway's ports that SELinux denies are refused.
        - Bad gateway and transfer variables are refused before staging.
        - A mistyped variable is also reported on gateways and for the schedule, as is a mistyped group. A run ends with the gateways' URLs.
        - The playbook ``bundle`` shows its progress. The image in an earlier release's bundle is served as it is.
        - The playbook ``uninstall`` ends the host's transfers. A replica's followers watch for Xids.
        - The package ``vllm-ampere`` brings vLLM with it, and needs no CUDA toolkit when it is used alone.
        - Tables and the summary are readable with Ansible's default output.
        - The patcher's own command is ``fleet.patching.command``, as Galaxy refuses a ``__main__.py``.
      bugfixes:
        - On ansible-core 2.22, a short value in a download's environment no longer hides that text in all output.
        - A variable whose lookup fails is named, and no other variable's value is printed with it.
        - An inventory with no ``vllm_hosts`` is refused under ``--limit`` too.
        - The archive, and so a bundle, no longer takes in caches that lie in the backend's directory.
        - A profile's file can extend another.
        - The headers of a Python from the deadsnakes archive are found.
        - Two hosts that share a root can prune at once.
        - A host whose container engine was removed can be stopped and uninstalled.
    release_date: "2026-12-25"
  0.4.0:
    changes:
      release_summary: vLLM 0.36.0, GLM-5.3, a sharded KV cache, a gateway for coding agents, and fixes for safety and for hosts in trouble.
      major_changes:
        - "``vllm_runtime_version`` chooses vLLM 0.24.0 or 0.36.0. A new install gets 0.36.0, and hosts that serve keep their version."
        - The preset ``long_context`` shards the KV cache over a host's GPUs. ``vllm_serve_kv_offload_gib`` keeps evicted blocks in RAM.
        - New profile ``glm-5.3-awq``.
        - On vLLM 0.36.0 the backend fuses decode steps of up to 32 tokens, and the ranks divide the indexer's work in a prefill.
        - The playbook ``driver`` installs, upgrades and holds the NVIDIA driver and the fabric manager. Preflight names their packages.
        - The backend lives in ``backend/``. Its old path still installs with pip.
        - The tags ``preflight``, ``runtime``, ``weights``, ``gateway`` and ``serve`` run one phase of ``site`` alone.
        - Replicas of one model form a pool, with its own URL, canary, minimum, pins and rollback. ``vllm_serve_pool`` names it.
        - The gateway keeps a conversation on its replica, limits each key by ``vllm_gateway_limits``, queues, and counts tokens by key.
        - The playbook ``litellm`` writes a configuration for LiteLLM.
        - The playbooks ``drain``, ``resume`` and ``retire``, and ``vllm_serve_maintenance``, take a replica out of service and keep it out.
        - The preset ``fast`` turns on async scheduling and multi-token prediction. The example ``single-host`` names it.
        - The playbook ``tune`` tries presets, draft counts and batch sizes on one replica, and prints the inventory's lines for the best.
        - After a boot, a server stays down if its GPUs have a fault that preflight would refuse.
      minor_changes:
        - Servers of ``bundled`` and ``cpu``, and those with Ray, restart once. The guide to upgrading lists the others that do.
        - "``vllm_serve_options`` takes dotted keys, short flags or a whole command line. Any list or mapping may be JSON in a string."
        - New preflight checks ``checkpoint``, ``environment``, ``infiniband`` and ``kv_offload``. PCIe hosts try an all-reduce first.
        - Capacity follows the real checkpoints' layout, and allows vLLM 0.36.0 5 GiB of working memory. A context that does not fit comes with advice.
        - "``true`` for a number, a colon in the root, ``--start-at-task``, ``--skip-tags always`` and drafts with ``overlay`` or ``cherry_pick`` are refused."
        - Under supervisord, variables exported in your shell no longer reach the server. Put them in ``vllm_serve_environment``.
        - "``vllm_benchmark_baseline`` compares a benchmark with an earlier one."
        - Servers on hosts with InfiniBand get its devices and unlimited locked memory.
        - The variables ``vllm_gateway_extra_global``, ``_defaults``, ``_frontend`` and ``_backend`` add a site's lines to HAProxy's configuration.
        - Each gateway reloads once. It takes ``x-api-key``, ``/v1/messages/count_tokens`` and ``/v1/models/NAME``, and its errors are JSON.
        - "``site`` ends with a request through each gateway to each pool. ``status``, ``diagnose`` and the dashboard cover gateways."
        - With several pools, clients use ``/pools/POOL/v1``. HAProxy's backends are named ``vllm:POOL``.
        - "``benchmark`` has the workload ``multi_turn``, which runs by default."
        - Each role has a commented ``defaults/main.yml``, and ``examples/`` has plays that use the roles.
        - "``site`` and ``rollback`` end with one table, and one curl command for each pool. ``--check`` ends with a plan. ``benchmark`` prints its figures."
        - Preflight prints each finding once, and tells a login with sudo of ``ansible_become``.
        - Preflight's failing task names the checks, and ``gpu_preflight_report.msg`` has the whole message.
        - The callback ``glm_fleet.ampere.fleet`` prints a failure that hosts share once. The clone's ``ansible.cfg`` uses it.
        - A serving host reads the next weights into its page cache before it drains. ``vllm_serve_prefetch_mb_per_s`` sets the rate.
        - Releases of one runtime share their compile caches, the GPUs are self-tested side by side, and ``status`` shows a start's phases.
        - An unchanged run takes fewer tasks and round trips, and each host of a transfer's chain adds less time.
        - The manual has guides by task, a reference, and one page of figures.
        - "``ansible-doc`` marks the internal modules. Their options have plain names, with the old ones as aliases."
        - The steps of the internal module ``rollout`` take as arguments what they read from the role's registers.
          Under their old names they still read the public facts.
      security_fixes:
        - The API key reaches a SIF under any engine option. With ``--cleanenv`` and the like, the server had no key.
        - Verification demands that a request with no key is refused, and that the server listens only where planned.
      bugfixes:
        - "``rollback`` undoes only the latest rollout. Without ``--limit`` it stops if a host gives no state."
        - The role ``vllm_serve`` keeps the minimum in service in any play, and a play's ``ignore_errors`` does not reach it.
        - Under ``check_mode`` on a block or a play, the roles start no transfer and copy no image.
        - No request reaches a replica of another model, and hosts with different keys are balanced and retried as one backend.
        - A removed alias, or a rollback that takes a model name away, is refused unless the run includes the gateways. The replicas got no more requests.
        - "``stop`` and ``uninstall`` drain first, and work with a damaged state or an unwritable disk. ``prune`` works on a full disk."
        - A server that dies on a full disk stays down, and ``status`` says why. A log keeps its beginning and its end.
        - "``status`` and ``diagnose`` no longer list a rollback as a failure. ``status`` shows it as ``last_rollback``."
        - A root that is named through a symlink is the same installation.
        - Xids follow NVIDIA's catalogue, so 63 and 92 warn, and 94 restarts the server.
        - Verification waits while weights load or a prefill advances, asks again after a reply with no content, and survives deleted logs.
        - Diagnosis names more causes, quotes the error and not the warnings around it, and takes no cut-short stop for a death.
        - Forward compatibility goes by the CUDA version, so driver 560 works with a CUDA 12.9 image.
        - Ray is added to an image as a consistent set of packages.
        - Podman stages layers in ``vllm_runtime_tmpdir``, Apptainer builds without proot, and a recent Docker needs only CDI.
        - "``fleet_transfer_limit_mbit`` also limits what goes through the controller."
        - Downloads honour the Hub library's timeouts and the header ``RateLimit``.
    release_date: "2026-12-29"
