{{- if include "gpuvet.wantsKind" (list . .Values.podMonitor.enabled "PodMonitor") }}
{{- range include "gpuvet.vendors" . | fromJson }}
{{- if ne (dig "daemon" "tls_certificate" "" .settings | empty) (empty $.Values.podMonitor.tlsConfig) }}
{{- fail (printf "the PodMonitor could not scrape vendors.%s: set both daemon.tls_certificate and podMonitor.tlsConfig, or neither" .vendor) }}
{{- end }}
{{- end }}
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
      {{- with .Values.podMonitor.tlsConfig }}
      scheme: https
      tlsConfig: {{ toJson . }}
      {{- end }}
      # Alerts then name the node, and not a pod's address.
      relabelings:
        - sourceLabels: [__meta_kubernetes_pod_node_name]
          targetLabel: instance
{{- end }}
