groups:
  - name: gpuvet
    rules:
      # Each failed or degraded GPU, with its reason, action and serial number.
      # The joins only add labels, and must never suppress an alert. `topk` drops the duplicate
      # series that a changed label leaves for a few minutes, and `or` keeps a GPU whose other
      # series a site does not store.
      - record: gpuvet:gpu_trouble:current
        expr: |
          (gpuvet_gpu_state{state=~"failed|degraded"} == 1)
            * on (job, instance, gpu_address) group_left (reason) (
              topk by (job, instance, gpu_address) (1, gpuvet_gpu_reason)
                or on (job, instance, gpu_address) group by (job, instance, gpu_address) (gpuvet_gpu_state)
            )
            * on (job, instance, gpu_address) group_left (action) (
              topk by (job, instance, gpu_address) (1, gpuvet_gpu_action)
                or on (job, instance, gpu_address) group by (job, instance, gpu_address) (gpuvet_gpu_state)
            )
            * on (job, instance, gpu_address) group_left (serial_number) (
              topk by (job, instance, gpu_address) (1, gpuvet_gpu_info)
                or on (job, instance, gpu_address) group by (job, instance, gpu_address) (gpuvet_gpu_state)
            )

      # A changed label makes a new alert, and a missing series resolves one. So this rule reads its
      # own last result, and keeps each series with the labels that it began with, until:
      #  - the daemon says that the state is over, or answers without that GPU;
      #  - the card now needs replacing, or is degraded for another reason;
      #  - the target has been out of Prometheus's list for an hour.
      # The retests after a failure of the whole node belong to the node's alert.
      - record: gpuvet:gpu_trouble
        expr: |
          (
            gpuvet:gpu_trouble
              unless on (job, instance, gpu_address, state) gpuvet_gpu_state == 0
              unless (
                gpuvet:gpu_trouble
                  and on (job, instance) gpuvet_node_state
                  unless on (job, instance, gpu_address) gpuvet_gpu_state
              )
              unless (
                gpuvet:gpu_trouble{action!="replace"}
                  and on (job, instance, gpu_address) gpuvet:gpu_trouble:current{action="replace"}
              )
              unless (
                gpuvet:gpu_trouble{state="degraded"}
                  and on (job, instance, gpu_address) gpuvet:gpu_trouble:current
                  unless on (job, instance, gpu_address, reason) gpuvet:gpu_trouble:current
              )
              and on (job, instance) (
                up == 0 or present_over_time(gpuvet:gpu_trouble:current[1h])
              )
          )
          or on (job, instance, gpu_address) (
            gpuvet:gpu_trouble:current
              unless on (job, instance, gpu_address) (
                gpuvet_gpu_owes_round == 1 and on (job, instance) gpuvet:node_trouble{state="failed"}
              )
          )

      # The same for a node that is failed or degraded with no GPU to blame, as when it has fewer
      # than gpus.expected, or a switch has logged an event.
      - record: gpuvet:node_trouble
        expr: |
          (
            gpuvet:node_trouble
              unless on (job, instance, state) gpuvet_node_state == 0
              and on (job, instance) (up == 0 or present_over_time(gpuvet_node_reason[1h]))
            or on (job, instance)
              (gpuvet_node_state{state=~"failed|degraded"} == 1)
                * on (job, instance) group_left (reason) topk by (job, instance) (1, gpuvet_node_reason)
                unless on (job, instance, state) gpuvet_gpu_state == 1
          )
          unless on (job, instance, state) gpuvet:gpu_trouble

      # The daemon has already confirmed a failure, so there is nothing to wait for.
      - alert: GpuvetGpuFailed
        expr: max without (state) (gpuvet:gpu_trouble{state="failed"})
        labels:
          severity: critical
        annotations:
          summary: "GPU {{ $labels.gpu_address }} of {{ $labels.instance }} failed: {{ $labels.reason }}\
            {{ with $labels.serial_number }}; serial number {{ . }}{{ end }}\
            {{ with $labels.action }}; action: {{ . }}{{ end }}"
          runbook_url: "docs/runbook.md#{{ $labels.reason }}"

      - alert: GpuvetNodeFailed
        expr: max without (state) (gpuvet:node_trouble{state="failed"})
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} failed: {{ $labels.reason }}"
          runbook_url: "docs/runbook.md#{{ $labels.reason }}"

      # At once, since the job's results are in doubt. Only a warning, since a job may lie.
      - alert: GpuvetJobWrongResult
        expr: max without (state) (gpuvet:gpu_trouble{reason="job_wrong_result"})
        labels:
          severity: warning
        annotations:
          summary: "A job reported a wrong result on GPU {{ $labels.gpu_address }} of {{ $labels.instance }}\
            {{ with $labels.serial_number }}; serial number {{ . }}{{ end }}"
          runbook_url: docs/runbook.md#job_wrong_result

      - alert: GpuvetGpuDegraded
        expr: max without (state) (gpuvet:gpu_trouble{state="degraded", reason!="job_wrong_result"})
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "GPU {{ $labels.gpu_address }} of {{ $labels.instance }} is degraded: {{ $labels.reason }}\
            {{ with $labels.serial_number }}; serial number {{ . }}{{ end }}\
            {{ with $labels.action }}; action: {{ . }}{{ end }}"
          runbook_url: "docs/runbook.md#{{ $labels.reason }}"

      - alert: GpuvetNodeDegraded
        expr: max without (state) (gpuvet:node_trouble{state="degraded"})
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} is degraded: {{ $labels.reason }}"
          runbook_url: "docs/runbook.md#{{ $labels.reason }}"

      - alert: GpuvetProblems
        expr: gpuvet_problems > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "gpuvet on {{ $labels.instance }} has a problem of its own, such as a full disk"
          runbook_url: docs/runbook.md#the-daemon-has-a-problem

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

      # Fires 7 days after the last pass, or after one day if there never was one. A job's own check
      # counts, except on daemons that are too old to hear of those.
      - alert: GpuvetNoRecentPass
        expr: |
          time() - (gpuvet_gpu_last_checked_timestamp_seconds or gpuvet_gpu_last_pass_timestamp_seconds)
              > 6 * 86400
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

      # Each node that failed a probe within the hour; old failures pile up in any fleet. `increase`
      # misses a failure from before a counter's first scrape, so those are found by their time: that
      # of the GPU's last round, or that of the state which the failure brought about.
      - record: gpuvet:probe_failed_recently
        expr: |
          group by (probe, instance) (
            increase(gpuvet_probe_failures_total[1h]) > 0
            or (
              gpuvet_probe_success == 0
                and on (job, instance, gpu_address) time() - gpuvet_round_timestamp_seconds < 3600
            )
            or (
              gpuvet_probe_failures_total > 0
                unless gpuvet_probe_failures_total offset 1h
                and on (job, instance, gpu_address) time() - gpuvet_gpu_state_since_timestamp_seconds < 3600
                unless on (job, instance, gpu_address) gpuvet_gpu_state{state=~"healthy|untested"} == 1
            )
          )

      - alert: GpuvetManyNodesFailOneProbe
        expr: count by (probe) (gpuvet:probe_failed_recently) >= 3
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
