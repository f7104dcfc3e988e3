# Made by tools/render-manifests from conf/helm/gpuvet/templates/podmonitor.yaml.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: gpuvet
  namespace: gpuvet
  labels: {}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: gpuvet
  # Gives job="gpuvet", which the alerts expect.
  jobLabel: app.kubernetes.io/name
  podMetricsEndpoints:
    - port: http
      interval: 30s
      # Alerts then name the node, and not a pod's address.
      relabelings:
        - sourceLabels: [__meta_kubernetes_pod_node_name]
          targetLabel: instance
