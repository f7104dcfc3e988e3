# For `promtool test rules`. Each alert fires when it should, and not sooner or for a neighbour.
rule_files: [../../conf/prometheus/gpuvet-alerts.yml]
evaluation_interval: 1m

tests:
  - name: a failed GPU raises one alert, not two
    interval: 1m
    input_series:
      - {series: 'gpuvet_gpu_state{instance="a", gpu_address="1", state="failed"}', values: 0 1}
      - {series: 'gpuvet_gpu_reason{instance="a", gpu_address="1", reason="ok"}', values: 1 stale}
      - {series: 'gpuvet_gpu_reason{instance="a", gpu_address="1", reason="hung"}', values: _ 1}
      - {series: 'gpuvet_gpu_state{instance="a", gpu_address="2", state="failed"}', values: 0 0}
      - {series: 'gpuvet_gpu_reason{instance="a", gpu_address="2", reason="ok"}', values: 1 1}
      - {series: 'gpuvet_node_state{instance="a", state="failed"}', values: 0 1}
      - {series: 'gpuvet_node_reason{instance="a", reason="hung"}', values: _ 1}
    alert_rule_test:
      - {alertname: GpuvetGpuFailed, eval_time: 0m}
      - {alertname: GpuvetNodeFailed, eval_time: 1m}
      - alertname: GpuvetGpuFailed
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, gpu_address: "1", reason: hung}
            exp_annotations:
              summary: "GPU 1 of a failed: hung"
              runbook_url: docs/runbook.md#hung

  - name: a node with too few GPUs
    interval: 1m
    input_series:
      - {series: 'gpuvet_gpu_state{instance="a", gpu_address="1", state="failed"}', values: "0"}
      - {series: 'gpuvet_node_state{instance="a", state="failed"}', values: "1"}
      - {series: 'gpuvet_node_reason{instance="a", reason="missing"}', values: "1"}
      - {series: 'gpuvet_node_state{instance="b", state="failed"}', values: "0"}
      - {series: 'gpuvet_node_reason{instance="b", reason="ok"}', values: "1"}
    alert_rule_test:
      - alertname: GpuvetNodeFailed
        eval_time: 0m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, reason: missing}
            exp_annotations: {summary: "a failed: missing", runbook_url: docs/runbook.md#missing}

  - name: states that must last
    interval: 1m
    input_series:
      - {series: 'gpuvet_gpu_state{instance="a", gpu_address="1", state="degraded"}', values: 1x20}
      - {series: 'gpuvet_gpu_reason{instance="a", gpu_address="1", reason="slow"}', values: 1x20}
      - {series: 'gpuvet_node_state{instance="b", state="unknown"}', values: 1x40}
      - {series: 'gpuvet_node_state{instance="c", state="unknown"}', values: 1x20 0 1x20}
      - {series: 'gpuvet_paused{instance="d"}', values: 1x730}
      - {series: 'gpuvet_paused{instance="a"}', values: 0x730}
      - {series: 'up{job="gpuvet", instance="e"}', values: 0x10}
      - {series: 'up{job="gpuvet", instance="a"}', values: 1x10}
      - {series: 'up{job="other", instance="e"}', values: 0x10}
    alert_rule_test:
      - {alertname: GpuvetGpuDegraded, eval_time: 14m}
      - alertname: GpuvetGpuDegraded
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, gpu_address: "1", reason: slow}
            exp_annotations:
              summary: "GPU 1 of a is degraded: slow"
              runbook_url: docs/runbook.md#slow
      - {alertname: GpuvetUnknown, eval_time: 29m}
      - alertname: GpuvetUnknown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: b, state: unknown}
            exp_annotations:
              summary: b has been unable to test a GPU for 30 minutes
              runbook_url: docs/runbook.md#unknown
      - {alertname: GpuvetPaused, eval_time: 11h59m}
      - alertname: GpuvetPaused
        eval_time: 12h
        exp_alerts:
          - exp_labels: {severity: warning, instance: d}
            exp_annotations:
              summary: gpuvet on d has been paused for 12 hours
              runbook_url: docs/runbook.md#paused
      - {alertname: GpuvetDown, eval_time: 4m}
      - alertname: GpuvetDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: gpuvet, instance: e}
            exp_annotations:
              summary: gpuvet on e does not answer
              runbook_url: docs/runbook.md#the-daemon-is-down

  # Time starts at 0 here, so these passes lie before it: a to c six days, and d four.
  - name: no recent pass, except where another alert says why
    interval: 5m
    input_series:
      - series: gpuvet_gpu_last_pass_timestamp_seconds{instance="a", gpu_address="1"}
        values: -518400x300
      - series: gpuvet_gpu_last_pass_timestamp_seconds{instance="b", gpu_address="1"}
        values: -518400x300
      - series: gpuvet_gpu_last_pass_timestamp_seconds{instance="c", gpu_address="1"}
        values: -518400x300
      - series: gpuvet_gpu_last_pass_timestamp_seconds{instance="d", gpu_address="1"}
        values: -345600x300
      - {series: 'gpuvet_gpu_state{instance="b", gpu_address="1", state="failed"}', values: 1x300}
      - {series: 'gpuvet_paused{instance="c"}', values: 1x300}
    alert_rule_test:
      - {alertname: GpuvetNoRecentPass, eval_time: 23h}
      - alertname: GpuvetNoRecentPass
        eval_time: 24h10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, gpu_address: "1"}
            exp_annotations:
              summary: GPU 1 of a has no recent pass
              runbook_url: docs/runbook.md#busy

  - name: nodes count, not GPUs, and old failures do not
    interval: 1m
    input_series:
      - series: gpuvet_probe_failures_total{instance="a", gpu_address="1", probe="matrix"}
        values: 0 2x90
      - series: gpuvet_probe_failures_total{instance="a", gpu_address="2", probe="matrix"}
        values: 0 2x90
      - series: gpuvet_probe_failures_total{instance="b", gpu_address="1", probe="matrix"}
        values: 0 2x90
      - series: gpuvet_probe_failures_total{instance="c", gpu_address="1", probe="matrix"}
        values: 0x10 2x80
      - series: gpuvet_probe_failures_total{instance="d", gpu_address="1", probe="matrix"}
        values: 2x90
      - series: gpuvet_probe_failures_total{instance="d", gpu_address="1", probe="memory"}
        values: 0 2x90
    alert_rule_test:
      - {alertname: GpuvetManyNodesFailOneProbe, eval_time: 10m}
      - {alertname: GpuvetManyNodesFailOneProbe, eval_time: 80m}
      - alertname: GpuvetManyNodesFailOneProbe
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, probe: matrix}
            exp_annotations:
              summary: 3 nodes failed matrix within an hour, which points to software
              runbook_url: docs/runbook.md#many-nodes-fail-one-probe
