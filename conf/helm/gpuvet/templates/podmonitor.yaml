{{- if include "gpuvet.wantsKind" (list . .Values.podMonitor.enabled "PodMonitor") }}
{{- range include "gpuvet.vendors" . | fromJson }}
{{- if and (dig "daemon" "tls_certificate" "" .settings) (not $.Values.podMonitor.tlsConfig) }}
{{- fail "daemon.tls_certificate is set, so set podMonitor.tlsConfig or turn podMonitor off" }}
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
