{{- if include "gpuvet.wantsKind" (list . .Values.prometheusRule.enabled "PrometheusRule") }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: gpuvet
  namespace: {{ .Release.Namespace }}
  labels: {{ toJson .Values.prometheusRule.labels }}
spec:
  {{- .Files.Get "files/gpuvet-alerts.yml" | nindent 2 }}
{{- end }}
