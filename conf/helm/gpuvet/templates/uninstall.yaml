{{- define "gpuvet.uninstallMetadata" -}}
name: gpuvet-uninstall
annotations:
  helm.sh/hook: post-delete
  helm.sh/hook-weight: {{ quote . }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}

{{- $vendors := include "gpuvet.vendors" . | fromJson }}
{{- $values := get $vendors (keys $vendors | sortAlpha | first) }}
# Lifts every taint and rule once the agents have lost their rights, so that none is put back. This
# account may change any node, and exists only during `helm uninstall`.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "gpuvet.uninstallMetadata" 0 | nindent 2 }}
  namespace: {{ .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "gpuvet.uninstallMetadata" 0 | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, patch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  - {apiGroups: [resource.k8s.io], resources: [devicetaintrules], verbs: [list, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "gpuvet.uninstallMetadata" 0 | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpuvet-uninstall}
subjects:
  - {kind: ServiceAccount, name: gpuvet-uninstall, namespace: {{ .Release.Namespace }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "gpuvet.uninstallMetadata" 1 | nindent 2 }}
  namespace: {{ .Release.Namespace }}
spec:
  template:
    spec:
      restartPolicy: OnFailure
      serviceAccountName: gpuvet-uninstall
      # Every node may be tainted. Not all taints are tolerated, since a dead node has one too.
      tolerations:
        {{- range list "gpuvet/failed" "amd.com/gpu" "nvidia.com/gpu" "node-role.kubernetes.io/control-plane" }}
        - {key: {{ . }}, operator: Exists}
        {{- end }}
        {{- range $values.tolerations }}{{ if .key }}
        - {{ toJson . }}
        {{- end }}{{ end }}
      {{- include "gpuvet.pullSecrets" $values | nindent 6 }}
      containers:
        - name: lift
          {{- include "gpuvet.image" $values | nindent 10 }}
          command: [gpuvet, kubernetes, --lift{{ if not $values.condition }}, --no-condition{{ end }}]
          env:
            - {name: NVIDIA_VISIBLE_DEVICES, value: void}
          {{- include "gpuvet.unprivileged" . | nindent 10 }}
