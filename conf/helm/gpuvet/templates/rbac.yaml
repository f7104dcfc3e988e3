apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpuvet-taint
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, patch]
  {{- if .Values.condition }}
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [get, patch]
  {{- end }}
  - apiGroups: [resource.k8s.io]
    resources: [resourceslices]
    verbs: [list]
  # Rules from before must be removable when no new ones are wanted.
  - apiGroups: [resource.k8s.io]
    resources: [devicetaintrules]
    verbs: [list, delete{{ if .Values.deviceTaints }}, create{{ end }}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gpuvet-taint
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: gpuvet-taint
subjects:
  - kind: ServiceAccount
    name: gpuvet
    namespace: {{ .Release.Namespace }}
