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
      - {series: 'gpuvet_gpu_action{instance="a", gpu_address="1", action="none"}', values: 1 stale}
      - {series: 'gpuvet_gpu_action{instance="a", gpu_address="1", action="reset"}', values: _ 1}
      - series: gpuvet_gpu_info{instance="a", gpu_address="1", serial_number="S1", driver="old"}
        values: "1"
      - series: gpuvet_gpu_info{instance="a", gpu_address="1", serial_number="S1", driver="new"}
        values: _ 1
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
          - exp_labels: {severity: critical, instance: a, gpu_address: "1", reason: hung,
                         serial_number: S1, action: reset}
            exp_annotations:
              summary: "GPU 1 of a failed: hung; serial number S1; action: reset"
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
      - {series: 'gpuvet_gpu_state{instance="f", gpu_address="1", state="degraded"}', values: 1x20}
      - {series: 'gpuvet_gpu_reason{instance="f", gpu_address="1", reason="slow"}', values: 1x20}
      - {series: 'gpuvet_gpu_action{instance="f", gpu_address="1", action="watch"}', values: 1x20}
      - {series: 'gpuvet_gpu_info{instance="f", gpu_address="1", serial_number="S2"}', values: 1x20}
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
          - exp_labels: {severity: warning, instance: f, gpu_address: "1", reason: slow,
                         serial_number: S2, action: watch}
            exp_annotations:
              summary: "GPU 1 of f is degraded: slow; serial number S2; action: watch"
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
      # A job has checked e since.
      - series: gpuvet_gpu_last_pass_timestamp_seconds{instance="e", gpu_address="1"}
        values: -518400x300
      - series: gpuvet_gpu_last_checked_timestamp_seconds{instance="e", gpu_address="1"}
        values: 0x300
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

  - name: in a fleet of two models, each GPU is held to its like
    interval: 1m
    input_series:
      - {series: 'gpuvet_gpu_info{instance="a", gpu_address="1", model="Big", serial_number="Sa"}', values: 1x70}
      - {series: 'gpuvet_gpu_units{instance="a", gpu_address="1"}', values: 100x70}
      - {series: 'gpuvet_gpu_power_limit_watts{instance="a", gpu_address="1"}', values: 700x70}
      - {series: 'gpuvet_gpu_full_round_rate{instance="a", gpu_address="1", rate="fp32"}', values: 1000x70}
      - {series: 'gpuvet_gpu_info{instance="b", gpu_address="1", model="Big", serial_number="Sb"}', values: 1x70}
      - {series: 'gpuvet_gpu_units{instance="b", gpu_address="1"}', values: 100x70}
      - {series: 'gpuvet_gpu_power_limit_watts{instance="b", gpu_address="1"}', values: 700x70}
      - {series: 'gpuvet_gpu_full_round_rate{instance="b", gpu_address="1", rate="fp32"}', values: 1000x70}
      # A fifth behind is healthy.
      - {series: 'gpuvet_gpu_info{instance="c", gpu_address="1", model="Big", serial_number="Sc"}', values: 1x70}
      - {series: 'gpuvet_gpu_units{instance="c", gpu_address="1"}', values: 100x70}
      - {series: 'gpuvet_gpu_power_limit_watts{instance="c", gpu_address="1"}', values: 700x70}
      - {series: 'gpuvet_gpu_full_round_rate{instance="c", gpu_address="1", rate="fp32"}', values: 800x70}
      - {series: 'gpuvet_gpu_info{instance="d", gpu_address="1", model="Big", serial_number="Sd"}', values: 1x70}
      - {series: 'gpuvet_gpu_units{instance="d", gpu_address="1"}', values: 100x70}
      - {series: 'gpuvet_gpu_power_limit_watts{instance="d", gpu_address="1"}', values: 700x70}
      - {series: 'gpuvet_gpu_full_round_rate{instance="d", gpu_address="1", rate="fp32"}', values: 1000x70}
      - {series: 'gpuvet_gpu_info{instance="e", gpu_address="1", model="Big", serial_number="Se"}', values: 1x70}
      - {series: 'gpuvet_gpu_units{instance="e", gpu_address="1"}', values: 100x70}
      - {series: 'gpuvet_gpu_power_limit_watts{instance="e", gpu_address="1"}', values: 700x70}
      - {series: 'gpuvet_gpu_full_round_rate{instance="e", gpu_address="1", rate="fp32"}', values: 700x70}
      # Under a lower cap.
      - {series: 'gpuvet_gpu_info{instance="f", gpu_address="1", model="Big", serial_number="Sf"}', values: 1x70}
      - {series: 'gpuvet_gpu_units{instance="f", gpu_address="1"}', values: 100x70}
      - {series: 'gpuvet_gpu_power_limit_watts{instance="f", gpu_address="1"}', values: 350x70}
      - {series: 'gpuvet_gpu_full_round_rate{instance="f", gpu_address="1", rate="fp32"}', values: 600x70}
      # A partition.
      - {series: 'gpuvet_gpu_info{instance="g", gpu_address="1", model="Big", serial_number="Sg"}', values: 1x70}
      - {series: 'gpuvet_gpu_units{instance="g", gpu_address="1"}', values: 12x70}
      - {series: 'gpuvet_gpu_power_limit_watts{instance="g", gpu_address="1"}', values: 700x70}
      - {series: 'gpuvet_gpu_full_round_rate{instance="g", gpu_address="1", rate="fp32"}', values: 120x70}
      # A slower model, with no power reading.
      - {series: 'gpuvet_gpu_info{instance="h", gpu_address="1", model="Small", serial_number="Sh"}', values: 1x70}
      - {series: 'gpuvet_gpu_units{instance="h", gpu_address="1"}', values: 40x70}
      - {series: 'gpuvet_gpu_full_round_rate{instance="h", gpu_address="1", rate="fp32"}', values: 100x70}
      - {series: 'gpuvet_gpu_info{instance="i", gpu_address="1", model="Small", serial_number="Si"}', values: 1x70}
      - {series: 'gpuvet_gpu_units{instance="i", gpu_address="1"}', values: 40x70}
      - {series: 'gpuvet_gpu_full_round_rate{instance="i", gpu_address="1", rate="fp32"}', values: 100x70}
      - {series: 'gpuvet_gpu_info{instance="j", gpu_address="1", model="Small", serial_number="Sj"}', values: 1x70}
      - {series: 'gpuvet_gpu_units{instance="j", gpu_address="1"}', values: 40x70}
      - {series: 'gpuvet_gpu_full_round_rate{instance="j", gpu_address="1", rate="fp32"}', values: 50x70}
      # A slower host.
      - {series: 'gpuvet_gpu_full_round_rate{instance="a", gpu_address="1", rate="to_host"}', values: 50x70}
      - {series: 'gpuvet_gpu_full_round_rate{instance="b", gpu_address="1", rate="to_host"}', values: 50x70}
      - {series: 'gpuvet_gpu_full_round_rate{instance="c", gpu_address="1", rate="to_host"}', values: 25x70}
    alert_rule_test:
      - {alertname: GpuvetGpuBehindFleet, eval_time: 59m}
      - alertname: GpuvetGpuBehindFleet
        eval_time: 62m
        exp_alerts:
          - exp_labels: {severity: warning, instance: e, gpu_address: "1", rate: fp32, model: Big,
                         units: "100", watts: "700", serial_number: Se}
            exp_annotations:
              summary: GPU 1 of e has 70% of its model's median fp32 rate; serial number Se
              runbook_url: docs/runbook.md#behind-the-fleet
          - exp_labels: {severity: warning, instance: j, gpu_address: "1", rate: fp32, model: Small,
                         units: "40", serial_number: Sj}
            exp_annotations:
              summary: GPU 1 of j has 50% of its model's median fp32 rate; serial number Sj
              runbook_url: docs/runbook.md#behind-the-fleet

  - name: one alert from an Xid 79 through the reset and the retest, and a new one to replace the card
    interval: 1m
    input_series:
      - series: gpuvet_gpu_state{job="gpuvet", instance="a", gpu_address="1", state="failed"}
        values: 1x7 0
      - series: gpuvet_gpu_reason{job="gpuvet", instance="a", gpu_address="1", reason="missing"}
        values: 1 1 stale
      - series: gpuvet_gpu_reason{job="gpuvet", instance="a", gpu_address="1", reason="hardware_error"}
        values: _ _ 1x3 stale
      - series: gpuvet_gpu_reason{job="gpuvet", instance="a", gpu_address="1", reason="wrong_result"}
        values: _x6 1 1 stale
      - series: gpuvet_gpu_action{job="gpuvet", instance="a", gpu_address="1", action="reboot"}
        values: 1 1 stale
      - series: gpuvet_gpu_action{job="gpuvet", instance="a", gpu_address="1", action="reset"}
        values: _ _ 1 1 stale
      - series: gpuvet_gpu_action{job="gpuvet", instance="a", gpu_address="1", action="none"}
        values: _x4 1 1 stale
      - series: gpuvet_gpu_action{job="gpuvet", instance="a", gpu_address="1", action="replace"}
        values: _x6 1 1 stale
      - series: gpuvet_gpu_owes_round{job="gpuvet", instance="a", gpu_address="1"}
        values: 0x3 1 1 0x2
    promql_expr_test:
      - expr: count by (alertname, instance, reason, action) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples:
          - {labels: '{alertname="GpuvetGpuFailed", instance="a", reason="missing", action="reboot"}', value: 1}
      - expr: count by (alertname, instance, reason, action) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="GpuvetGpuFailed", instance="a", reason="missing", action="reboot"}', value: 1}
      - expr: count by (alertname, instance, reason, action) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="GpuvetGpuFailed", instance="a", reason="missing", action="reboot"}', value: 1}
      - expr: count by (alertname, instance, reason, action) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="GpuvetGpuFailed", instance="a", reason="wrong_result", action="replace"}', value: 1}
      - expr: count by (alertname, instance, reason, action) (ALERTS{alertstate="firing"})
        eval_time: 8m

  - name: the retests after a switch's failure stay in the node's alert
    interval: 1m
    input_series:
      - series: gpuvet_node_state{job="gpuvet", instance="a", state="failed"}
        values: 1x3 0
      - series: gpuvet_node_reason{job="gpuvet", instance="a", reason="hardware_error"}
        values: 1x3 stale
      - series: gpuvet_gpu_state{job="gpuvet", instance="a", gpu_address="1", state="failed"}
        values: 0 0 1 1 0
      - series: gpuvet_gpu_owes_round{job="gpuvet", instance="a", gpu_address="1"}
        values: 0 0 1 1 0
    promql_expr_test:
      - expr: count by (alertname, instance, reason, action) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples:
          - {labels: '{alertname="GpuvetNodeFailed", instance="a", reason="hardware_error"}', value: 1}
      - expr: count by (alertname, instance, reason, action) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="GpuvetNodeFailed", instance="a", reason="hardware_error"}', value: 1}
      - expr: count by (alertname, instance, reason, action) (ALERTS{alertstate="firing"})
        eval_time: 4m

  # The daemons of a and b stop for three hours. c leaves the list of targets, and d forgets its GPU.
  - name: a failure outlasts its daemon
    interval: 1m
    input_series:
      - series: up{job="gpuvet", instance="a"}
        values: 1 1 0x180 1
      - series: gpuvet_gpu_state{job="gpuvet", instance="a", gpu_address="1", state="failed"}
        values: 1 1 stale _x180 0
      - series: gpuvet_gpu_reason{job="gpuvet", instance="a", gpu_address="1", reason="hung"}
        values: 1 1 stale
      - series: gpuvet_gpu_action{job="gpuvet", instance="a", gpu_address="1", action="reset"}
        values: 1 1 stale
      - series: up{job="gpuvet", instance="b"}
        values: 1 1 0x180 1
      - series: gpuvet_node_state{job="gpuvet", instance="b", state="failed"}
        values: 1 1 stale _x180 0
      - series: gpuvet_node_reason{job="gpuvet", instance="b", reason="missing"}
        values: 1 1 stale
      - series: up{job="gpuvet", instance="c"}
        values: 1 1 stale
      - series: gpuvet_gpu_state{job="gpuvet", instance="c", gpu_address="1", state="failed"}
        values: 1 1 stale
      - series: gpuvet_gpu_reason{job="gpuvet", instance="c", gpu_address="1", reason="hung"}
        values: 1 1 stale
      - series: gpuvet_gpu_action{job="gpuvet", instance="c", gpu_address="1", action="reset"}
        values: 1 1 stale
      - series: gpuvet_node_state{job="gpuvet", instance="d", state="failed"}
        values: 1 1 0x190
      - series: gpuvet_gpu_state{job="gpuvet", instance="d", gpu_address="1", state="failed"}
        values: 1 1 stale
    promql_expr_test:
      - expr: count by (alertname, instance, reason, action) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="GpuvetGpuFailed", instance="a", reason="hung", action="reset"}', value: 1}
          - {labels: '{alertname="GpuvetNodeFailed", instance="b", reason="missing"}', value: 1}
          - {labels: '{alertname="GpuvetGpuFailed", instance="c", reason="hung", action="reset"}', value: 1}
      - expr: count by (alertname, instance, reason, action) (ALERTS{alertstate="firing"})
        eval_time: 3h
        exp_samples:
          - {labels: '{alertname="GpuvetGpuFailed", instance="a", reason="hung", action="reset"}', value: 1}
          - {labels: '{alertname="GpuvetNodeFailed", instance="b", reason="missing"}', value: 1}
          - {labels: '{alertname="GpuvetDown", instance="a"}', value: 1}
          - {labels: '{alertname="GpuvetDown", instance="b"}', value: 1}
      - expr: count by (alertname, instance, reason, action) (ALERTS{alertstate="firing"})
        eval_time: 3h3m

  - name: a degraded GPU's 15 minutes start again for a new reason, and not for a new action
    interval: 1m
    input_series:
      - series: gpuvet_gpu_state{job="gpuvet", instance="a", gpu_address="1", state="degraded"}
        values: 1x40
      - series: gpuvet_gpu_reason{job="gpuvet", instance="a", gpu_address="1", reason="hardware_warning"}
        values: 1x19 stale
      - series: gpuvet_gpu_reason{job="gpuvet", instance="a", gpu_address="1", reason="intermittent"}
        values: _x20 1x20
      - series: gpuvet_gpu_action{job="gpuvet", instance="a", gpu_address="1", action="reset"}
        values: 1x9 stale
      - series: gpuvet_gpu_action{job="gpuvet", instance="a", gpu_address="1", action="watch"}
        values: _x10 1x30
    promql_expr_test:
      - expr: count by (alertname, instance, reason, action) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="GpuvetGpuDegraded", instance="a", reason="hardware_warning", action="reset"}', value: 1}
      - expr: count by (alertname, instance, reason, action) (ALERTS{alertstate="firing"})
        eval_time: 34m
      - expr: count by (alertname, instance, reason, action) (ALERTS{alertstate="firing"})
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="GpuvetGpuDegraded", instance="a", reason="intermittent", action="watch"}', value: 1}

  - name: a job's wrong result, a switch's warning, and the daemon's own problem
    interval: 1m
    input_series:
      - series: gpuvet_gpu_state{job="gpuvet", instance="a", gpu_address="1", state="degraded"}
        values: 1x20
      - series: gpuvet_gpu_reason{job="gpuvet", instance="a", gpu_address="1", reason="job_wrong_result"}
        values: 1x20
      - series: gpuvet_node_state{job="gpuvet", instance="a", state="degraded"}
        values: 1x20
      - series: gpuvet_node_reason{job="gpuvet", instance="a", reason="job_wrong_result"}
        values: 1x20
      - series: gpuvet_node_state{job="gpuvet", instance="b", state="degraded"}
        values: 1x20
      - series: gpuvet_node_reason{job="gpuvet", instance="b", reason="hardware_warning"}
        values: 1x20
      - series: gpuvet_problems{job="gpuvet", instance="c"}
        values: 1x9 2x10
      - series: gpuvet_problems{job="gpuvet", instance="d"}
        values: 1x9 0x10
    alert_rule_test:
      - alertname: GpuvetJobWrongResult
        eval_time: 0m
        exp_alerts:
          - exp_labels: {severity: warning, job: gpuvet, instance: a, gpu_address: "1",
                         reason: job_wrong_result}
            exp_annotations:
              summary: A job reported a wrong result on GPU 1 of a
              runbook_url: docs/runbook.md#job_wrong_result
      - {alertname: GpuvetGpuDegraded, eval_time: 20m}
      - {alertname: GpuvetNodeDegraded, eval_time: 14m}
      - alertname: GpuvetNodeDegraded
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: gpuvet, instance: b, reason: hardware_warning}
            exp_annotations:
              summary: "b is degraded: hardware_warning"
              runbook_url: docs/runbook.md#hardware_warning
      - {alertname: GpuvetProblems, eval_time: 14m}
      - alertname: GpuvetProblems
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: gpuvet, instance: c}
            exp_annotations:
              summary: gpuvet on c has a problem of its own, such as a full disk
              runbook_url: docs/runbook.md#the-daemon-has-a-problem

  # All are first scraped after ten minutes. a has just failed, b too but has restarted since, and c's
  # retries passed. d failed two hours before, and e was cleared a moment ago.
  - name: failures from before the first scrape count if they are new
    interval: 1m
    input_series:
      - series: gpuvet_probe_failures_total{job="gpuvet", instance="a", gpu_address="1", probe="matrix"}
        values: _x10 2x70
      - series: gpuvet_probe_success{job="gpuvet", instance="a", gpu_address="1", probe="matrix"}
        values: _x10 0x70
      - series: gpuvet_round_timestamp_seconds{job="gpuvet", instance="a", gpu_address="1"}
        values: _x10 590x70
      - series: gpuvet_probe_failures_total{job="gpuvet", instance="b", gpu_address="1", probe="matrix"}
        values: _x10 0x70
      - series: gpuvet_probe_success{job="gpuvet", instance="b", gpu_address="1", probe="matrix"}
        values: _x10 0x70
      - series: gpuvet_round_timestamp_seconds{job="gpuvet", instance="b", gpu_address="1"}
        values: _x10 590x70
      - series: gpuvet_probe_failures_total{job="gpuvet", instance="c", gpu_address="1", probe="matrix"}
        values: _x10 1x70
      - series: gpuvet_probe_success{job="gpuvet", instance="c", gpu_address="1", probe="matrix"}
        values: _x10 1x70
      - series: gpuvet_gpu_state_since_timestamp_seconds{job="gpuvet", instance="c", gpu_address="1"}
        values: _x10 590x70
      - series: gpuvet_probe_failures_total{job="gpuvet", instance="d", gpu_address="1", probe="matrix"}
        values: _x10 2x70
      - series: gpuvet_probe_success{job="gpuvet", instance="d", gpu_address="1", probe="matrix"}
        values: _x10 0x70
      - series: gpuvet_round_timestamp_seconds{job="gpuvet", instance="d", gpu_address="1"}
        values: _x10 -7200x70
      - series: gpuvet_gpu_state_since_timestamp_seconds{job="gpuvet", instance="d", gpu_address="1"}
        values: _x10 -7200x70
      - series: gpuvet_probe_failures_total{job="gpuvet", instance="e", gpu_address="1", probe="matrix"}
        values: _x10 2x70
      - series: gpuvet_gpu_state{job="gpuvet", instance="e", gpu_address="1", state="healthy"}
        values: _x10 1x70
      - series: gpuvet_gpu_state_since_timestamp_seconds{job="gpuvet", instance="e", gpu_address="1"}
        values: _x10 590x70
    alert_rule_test:
      - {alertname: GpuvetManyNodesFailOneProbe, eval_time: 71m}
      - alertname: GpuvetManyNodesFailOneProbe
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, probe: matrix}
            exp_annotations:
              summary: 3 nodes failed matrix within an hour, which points to software
              runbook_url: docs/runbook.md#many-nodes-fail-one-probe
