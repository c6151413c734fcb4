---
# Managed by glm_fleet.ampere. The next run of its playbook monitoring replaces this file.
groups:
  - name: glm-fleet-servers
    rules:
      - alert: VllmFleetDown
        expr: max(up{job="vllm"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No vLLM server answers.
          description: Run the playbook diagnose. A fleet of one also raises this while it restarts.

      - alert: VllmNotScraped
        expr: absent(up{job="vllm"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Prometheus knows no vLLM server, so no alert on one can fire.
          description: Name targets.json in a scrape job, and keep its label job.

      # Longer than a restart should take.
      - alert: VllmServerDown
        expr: up{job="vllm"} == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has not answered for 15 minutes."
          description: Run the playbook diagnose on it.

      # A long prompt is counted only once it is read, but it fills the cache meanwhile.
      - alert: VllmServerStalled
        expr: >-
          sum by (instance) (vllm:num_requests_running{job="vllm"} + vllm:num_requests_waiting{job="vllm"}) > 0
          and sum by (instance) (rate(vllm:generation_tokens_total{job="vllm"}[5m])) == 0
          and sum by (instance) (changes(vllm:kv_cache_usage_perc{job="vllm"}[5m])) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has requests, and makes no tokens."
          description: The watchdog has not ended this. Run the playbook diagnose, then site with vllm_serve_restart.

      - alert: VllmServerRestarting
        expr: changes(process_start_time_seconds{job="vllm"}[1h]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has restarted {{ $value }} times in an hour."
          description: Run the playbook diagnose on it.

      - alert: VllmServerErrors
        expr: >-
          sum by (instance) (rate(http_requests_total{job="vllm", status="5xx"}[5m]))
          / sum by (instance) (rate(http_requests_total{job="vllm"}[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} fails {{ $value | humanizePercentage }} of its requests."
          description: Run the playbook diagnose on it.

      - alert: VllmRequestsQueueing
        expr: sum by (instance) (vllm:num_requests_waiting{job="vllm"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The queue of {{ $labels.instance }} has not been empty for 15 minutes.
          description: Add a replica. If the KV cache has room, raise max_num_seqs.

      - alert: VllmKvCacheExhausted
        expr: sum by (instance) (rate(vllm:num_preemptions_total{job="vllm"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps evicting running requests from its KV cache."
          description: Add a replica, or lower max_num_seqs or max_model_len.

      # The limit is the edge of one of vLLM's buckets.
      - alert: VllmFirstTokenSlow
        expr: >-
          histogram_quantile(0.95,
          sum by (instance, le) (rate(vllm:time_to_first_token_seconds_bucket{job="vllm"}[10m]))) > 40
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: On {{ $labels.instance }}, over one request in twenty waits 40 s for its first token.
          description: Look at its queue and its KV cache in the dashboard.

  - name: glm-fleet-gateways
    rules:
      - alert: VllmGatewayDown
        expr: up{job="vllm-gateway"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The gateway {{ $labels.instance }} does not answer.
          description: Read `journalctl -u vllm-gateway` there, and run the playbook gateway.

      # While the servers' key changes there are several backends, and one may rightly be empty.
      - alert: VllmGatewayHasNoServer
        expr: sum by (instance) (haproxy_backend_active_servers{job="vllm-gateway", proxy=~"vllm.*"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The gateway {{ $labels.instance }} has no verified server to send clients to.
          description: Run the playbook status. If hosts serve, check that the gateway reaches their health ports.

      - alert: VllmGatewayErrors
        expr: >-
          sum by (instance) (rate(haproxy_frontend_http_responses_total{job="vllm-gateway", proxy="gateway", code="5xx"}[5m]))
          / sum by (instance) (rate(haproxy_frontend_http_responses_total{job="vllm-gateway", proxy="gateway"}[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The gateway {{ $labels.instance }} fails {{ $value | humanizePercentage }} of its requests.
          description: Run the playbook status.

  # These metrics come through the controller's node exporter, from the schedule's textfile.
  - name: glm-fleet-schedules
    rules:
      - alert: VllmScheduleFailed
        expr: glm_fleet_schedule_exit_status == 1
        labels: {severity: warning}
        annotations:
          summary: The last run of the schedule {{ $labels.schedule }} failed.
          description: Read its summary on the controller.

      # 2 is drift in report mode, and 4 a release that is held back. 3 only waits for the window.
      - alert: VllmFleetDrifted
        expr: glm_fleet_schedule_exit_status == 2 or glm_fleet_schedule_exit_status == 4
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: The schedule {{ $labels.schedule }} finds hosts that differ from the inventory, and will not mend them.
          description: Run the playbook status, then site, or correct the inventory.

      - alert: VllmScheduleSilent
        expr: time() - glm_fleet_schedule_last_run_timestamp_seconds > 26 * 3600
        labels: {severity: warning}
        annotations:
          summary: The schedule {{ $labels.schedule }} has finished no run for 26 hours.
          description: Look at `systemctl list-timers` on the controller.
