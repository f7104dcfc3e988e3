{{- if .Values.burn.nodes }}
{{- $values := include "gpuvet.burnValues" . | fromJson }}
{{- $ours := dict "key" "gpuvet/failed" "operator" "Exists" }}
{{- $cordon := dict "key" "node.kubernetes.io/unschedulable" "operator" "Exists" }}
{{- $pod := include "gpuvet.burnPod" (dict "values" $values "command" (list "gpuvet") "tolerations" (list $ours $cordon)) }}
{{- if $values.burn.claim }}
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: gpuvet-burn
  namespace: {{ .Release.Namespace }}
spec:
  spec:
    devices:
      requests:
        - name: gpus
          exactly:
            deviceClassName: {{ $values.deviceClass }}
            allocationMode: All
            tolerations: [{{ toJson $ours }}]
{{- end }}
{{- range $node := $values.burn.nodes }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- /* A Job's pod cannot be changed, so another pod needs another name. */}}
  name: gpuvet-burn-{{ replace "." "-" $node | trunc 40 }}-{{ print $node $pod | sha256sum | trunc 8 }}
  namespace: {{ $.Release.Namespace }}
  labels: {app.kubernetes.io/name: gpuvet-burn}
spec:
  # A pass on a second try would clear nothing.
  backoffLimit: 0
  template:
    {{- $pod | nindent 4 }}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchFields: [{key: metadata.name, operator: In, values: [{{ quote $node }}]}]
{{- end }}
{{- end }}
