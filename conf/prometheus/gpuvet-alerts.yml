groups:
  - name: gpuvet
    rules:
      # The daemon has already confirmed a failure, so there is nothing to wait for.
      # The joins only add labels, and must never suppress the alert. `topk` drops the duplicate
      # series that a changed label leaves for a few minutes, and `or` keeps a GPU whose other
      # series a site does not store.
      - alert: GpuvetGpuFailed
        expr: |
          (gpuvet_gpu_reason == 1 and ignoring (reason, state) gpuvet_gpu_state{state="failed"} == 1)
            * on (job, instance, gpu_address) group_left (action)
              topk by (job, instance, gpu_address) (1, gpuvet_gpu_action)
            * on (job, instance, gpu_address) group_left (serial_number)
              topk by (job, instance, gpu_address) (1, gpuvet_gpu_info)
          or on (job, instance, gpu_address)
            (gpuvet_gpu_reason == 1 and ignoring (reason, state) gpuvet_gpu_state{state="failed"} == 1)
        labels:
          severity: critical
        annotations:
          summary: "GPU {{ $labels.gpu_address }} of {{ $labels.instance }} failed: {{ $labels.reason }}\
            {{ with $labels.serial_number }}; serial number {{ . }}{{ end }}\
            {{ with $labels.action }}; action: {{ . }}{{ end }}"
          runbook_url: "docs/runbook.md#{{ $labels.reason }}"

      # A node can fail with no GPU to blame, when it has fewer than gpus.expected.
      - alert: GpuvetNodeFailed
        expr: |
          gpuvet_node_reason == 1
            and on (job, instance) gpuvet_node_state{state="failed"} == 1
            unless on (job, instance) gpuvet_gpu_state{state="failed"} == 1
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} failed: {{ $labels.reason }}"
          runbook_url: "docs/runbook.md#{{ $labels.reason }}"

      - alert: GpuvetGpuDegraded
        expr: |
          (gpuvet_gpu_reason == 1 and ignoring (reason, state) gpuvet_gpu_state{state="degraded"} == 1)
            * on (job, instance, gpu_address) group_left (action)
              topk by (job, instance, gpu_address) (1, gpuvet_gpu_action)
            * on (job, instance, gpu_address) group_left (serial_number)
              topk by (job, instance, gpu_address) (1, gpuvet_gpu_info)
          or on (job, instance, gpu_address)
            (gpuvet_gpu_reason == 1 and ignoring (reason, state) gpuvet_gpu_state{state="degraded"} == 1)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "GPU {{ $labels.gpu_address }} of {{ $labels.instance }} is degraded: {{ $labels.reason }}\
            {{ with $labels.serial_number }}; serial number {{ . }}{{ end }}\
            {{ with $labels.action }}; action: {{ . }}{{ end }}"
          runbook_url: "docs/runbook.md#{{ $labels.reason }}"

      # Healthy GPUs of one model differ by up to a fifth. Copies to and from the host are left
      # out, since their speed also depends on the host.
      - alert: GpuvetGpuBehindFleet
        expr: gpuvet:full_round_rate:to_median{rate!~"to_device|to_host"} < 0.75
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "GPU {{ $labels.gpu_address }} of {{ $labels.instance }} has \
            {{ $value | humanizePercentage }} of its model's median {{ $labels.rate }} rate\
            {{ with $labels.serial_number }}; serial number {{ . }}{{ end }}"
          runbook_url: docs/runbook.md#behind-the-fleet

      # This has no `reason` label, since each change of reason would restart the 30 minutes.
      - alert: GpuvetUnknown
        expr: gpuvet_node_state{state="unknown"} == 1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has been unable to test a GPU for 30 minutes"
          runbook_url: docs/runbook.md#unknown

      # Fires 7 days after the last pass, or after one day if there never was one.
      - alert: GpuvetNoRecentPass
        expr: |
          time() - gpuvet_gpu_last_pass_timestamp_seconds > 6 * 86400
            unless ignoring (state) gpuvet_gpu_state{state="failed"} == 1
            unless on (job, instance) gpuvet_paused == 1
        for: 1d
        labels:
          severity: warning
        annotations:
          summary: "GPU {{ $labels.gpu_address }} of {{ $labels.instance }} has no recent pass"
          runbook_url: docs/runbook.md#busy

      - alert: GpuvetPaused
        expr: gpuvet_paused == 1
        for: 12h
        labels:
          severity: warning
        annotations:
          summary: "gpuvet on {{ $labels.instance }} has been paused for 12 hours"
          runbook_url: docs/runbook.md#paused

      - alert: GpuvetDown
        expr: up{job="gpuvet"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "gpuvet on {{ $labels.instance }} does not answer"
          runbook_url: docs/runbook.md#the-daemon-is-down

      # Counts new failures, since old ones pile up in any fleet that waits for repairs.
      - alert: GpuvetManyNodesFailOneProbe
        expr: |
          count by (probe) (
            sum by (probe, instance) (increase(gpuvet_probe_failures_total[1h])) > 0
          ) >= 3
        labels:
          severity: critical
        annotations:
          summary: "{{ $value }} nodes failed {{ $labels.probe }} within an hour, which points to software"
          runbook_url: docs/runbook.md#many-nodes-fail-one-probe

  - name: gpuvet-fleet
    rules:
      # Only GPUs of one size and power limit are compared: partitions and capped cards are slower.
      - record: gpuvet:gpu_kind
        expr: |
          topk by (job, instance, gpu_address) (1, gpuvet_gpu_info)
            * on (job, instance, gpu_address) group_left (units) (
              count_values by (job, instance, gpu_address) ("units", gpuvet_gpu_units)
                or on (job, instance, gpu_address) group by (job, instance, gpu_address) (gpuvet_gpu_info)
            )
            * on (job, instance, gpu_address) group_left (watts) (
              count_values by (job, instance, gpu_address) ("watts", gpuvet_gpu_power_limit_watts)
                or on (job, instance, gpu_address) group by (job, instance, gpu_address) (gpuvet_gpu_info)
            )

      - record: gpuvet:full_round_rate
        expr: |
          gpuvet_gpu_full_round_rate
            * on (job, instance, gpu_address) group_left (model, units, watts, serial_number) gpuvet:gpu_kind

      # The median of two says nothing about which of them is at fault.
      - record: gpuvet:full_round_rate:to_median
        expr: |
          gpuvet:full_round_rate
            / on (model, units, watts, rate) group_left () (
              quantile by (model, units, watts, rate) (0.5, gpuvet:full_round_rate)
                and count by (model, units, watts, rate) (gpuvet:full_round_rate) >= 3
            )
