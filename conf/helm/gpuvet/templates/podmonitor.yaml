{{- if include "gpuvet.wantsKind" (list . .Values.podMonitor.enabled "PodMonitor") }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: gpuvet
  namespace: {{ .Release.Namespace }}
  labels: {{ toJson .Values.podMonitor.labels }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: gpuvet
  # Gives job="gpuvet", which the alerts expect.
  jobLabel: app.kubernetes.io/name
  podMetricsEndpoints:
    - port: http
      interval: {{ .Values.podMonitor.interval }}
      # Alerts then name the node, and not a pod's address.
      relabelings:
        - sourceLabels: [__meta_kubernetes_pod_node_name]
          targetLabel: instance
{{- end }}
