apiVersion: v1
kind: ServiceAccount
metadata:
  name: gpuvet
  namespace: {{ .Release.Namespace }}
{{- if and (contains "gke" .Capabilities.KubeVersion.Version) (hasPrefix "system-" .Values.priorityClassName) }}
---
# Outside kube-system, GKE admits pods of this priority only under a quota.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: gpuvet
  namespace: {{ .Release.Namespace }}
spec:
  hard: {pods: "100000"}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [{{ .Values.priorityClassName }}]}
{{- end }}
