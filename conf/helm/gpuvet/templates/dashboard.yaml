{{- if .Values.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: gpuvet-dashboard
  namespace: {{ .Release.Namespace }}
  labels: {{ toJson .Values.dashboard.labels }}
data:
  gpuvet-fleet.json: {{ .Files.Get "files/gpuvet-fleet.json" | toJson }}
{{- end }}
