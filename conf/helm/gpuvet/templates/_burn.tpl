{{/* The values of `burn.vendor`, as JSON. */}}
{{- define "gpuvet.burnValues" -}}
{{- $values := get (include "gpuvet.vendors" . | fromJson) .Values.burn.vendor }}
{{- if not $values }}
{{- fail "burn.vendor must name an enabled entry of `vendors`, such as nvidia" }}
{{- end }}
{{- $needed := ternary "deviceClass" "resource" .Values.burn.claim }}
{{- if not (get $values $needed) }}
{{- fail (printf "a burn needs vendors.%s.%s" $values.vendor $needed) }}
{{- end }}
{{- toJson $values }}
{{- end }}

{{/* A duration such as "1h 30min", in seconds. */}}
{{- define "gpuvet.seconds" -}}
{{- $units := dict "ms" 0.001 "s" 1 "m" 60 "min" 60 "h" 3600 "d" 86400 }}
{{- $total := 0 }}
{{- range regexFindAll "[0-9.]+ ?[a-z]+" . -1 }}
{{- $total = addf $total (mulf (regexFind "[0-9.]+" .) (get $units (regexFind "[a-z]+" .))) }}
{{- end }}
{{- $total }}
{{- end }}

{{/* A burn's pod, up to the keys of its spec that differ. Takes `values`, `command` and `tolerations`. */}}
{{- define "gpuvet.burnPod" -}}
{{- $command := .command }}
{{- $tolerations := .tolerations }}
{{- with .values -}}
metadata:
  labels:
    {{- include "gpuvet.labels" (list "gpuvet-burn" .) | nindent 4 }}
  annotations: {{ include "gpuvet.annotations" . }}
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  # Drivers name a GPU's users by their process ids on the host.
  hostPID: true
  nodeSelector: {{ toJson .nodeSelector }}
  {{- range list "amd.com/gpu" "nvidia.com/gpu" }}
  {{- $tolerations = append $tolerations (dict "key" . "operator" "Exists") }}
  {{- end }}
  tolerations: {{ concat $tolerations .burn.tolerations | toJson }}
  {{- include "gpuvet.pullSecrets" . | nindent 2 }}
  {{- with .runtimeClassName }}
  runtimeClassName: {{ . }}
  {{- end }}
  {{- if .burn.claim }}
  resourceClaims: [{name: gpus, resourceClaimTemplateName: gpuvet-burn}]
  {{- end }}
  containers:
    - name: burn
      {{- include "gpuvet.image" . | nindent 6 }}
      command: {{ toJson $command }}
      args: [burn, --for, {{ quote .burn.duration }}, --record, --json, --set, daemon.node_name=$(NODE_NAME)]
      env:
        {{- include "gpuvet.nodeName" . | nindent 8 }}
      resources:
        {{- if .burn.claim }}
        claims: [{name: gpus}]
        {{- else }}
        limits: { {{- .resource }}: {{ .burn.gpus -}} }
        {{- end }}
      volumeMounts:
        - {name: burns, mountPath: /var/lib/gpuvet-burn}
        {{- include "gpuvet.hostMounts" . | nindent 8 }}
  volumes:
    - name: burns
      hostPath: {path: /var/lib/gpuvet-burn, type: DirectoryOrCreate}
    {{- include "gpuvet.hostVolumes" . | nindent 4 }}
{{- end }}
{{- end }}
