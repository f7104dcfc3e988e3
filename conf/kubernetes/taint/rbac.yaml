# Made by tools/render-manifests from conf/helm/gpuvet/templates/rbac.yaml.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpuvet-taint
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, patch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceslices]
    verbs: [list]
  # Rules from before must be removable when no new ones are wanted.
  - apiGroups: [resource.k8s.io]
    resources: [devicetaintrules]
    verbs: [list, delete]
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
    namespace: gpuvet
