# Add to prometheus.yml. For other hosts to reach a node, set `listen = :10180` in its gpuvet.conf.
rule_files:
  - gpuvet-alerts.yml

scrape_configs:
  # GpuvetDown depends on this name.
  - job_name: gpuvet
    scrape_interval: 30s
    static_configs:
      - targets: ["localhost:10180"]
