{{- range include "gpuvet.vendors" . | fromJson }}
---
# `gpuvet kubernetes` has a pod of its own, with no GPU runtime, so that it can lift its taint from a
# node that is waiting for its driver.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: gpuvet-agent{{ .suffix }}
  namespace: {{ $.Release.Namespace }}
spec:
  selector:
    matchLabels:
      {{- include "gpuvet.labels" (list "gpuvet-agent" .) | nindent 6 }}
  {{- include "gpuvet.rollout" . | nindent 2 }}
  template:
    metadata:
      labels:
        {{- include "gpuvet.labels" (list "gpuvet-agent" .) | nindent 8 }}
      annotations: {{ include "gpuvet.annotations" . }}
    spec:
      {{- include "gpuvet.placement" . | nindent 6 }}
      affinity: {{ toJson .affinity }}
      {{- include "gpuvet.pullSecrets" . | nindent 6 }}
      serviceAccountName: gpuvet
      containers:
        - name: agent
          {{- include "gpuvet.image" . | nindent 10 }}
          command: [gpuvet, kubernetes]
          args:
            - --taint={{ ternary (ternary "devices" "node" .deviceTaints) "none" .enforce }}
            {{- if not .condition }}
            - --no-condition
            {{- end }}
          env:
            {{- include "gpuvet.nodeName" . | nindent 12 }}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            # NVIDIA's images ask for every GPU.
            - {name: NVIDIA_VISIBLE_DEVICES, value: void}
          resources: {{ toJson .agent.resources }}
          {{- include "gpuvet.unprivileged" . | nindent 10 }}
          volumeMounts:
            - {name: socket, mountPath: /run/gpuvet, readOnly: true}
            # So that a failure is seen while the daemon is down.
            - {name: state, mountPath: /var/lib/gpuvet, readOnly: true}
            - {name: kubelet, mountPath: /var/lib/kubelet/pod-resources, readOnly: true}
            {{- with include "gpuvet.settingsMount" . }}{{ nindent 12 . }}{{ end }}
      volumes:
        - name: socket
          hostPath: {path: /run/gpuvet, type: DirectoryOrCreate}
        - name: state
          hostPath: {path: /var/lib/gpuvet, type: DirectoryOrCreate}
        - name: kubelet
          hostPath: {path: {{ print .agent.kubeletRoot "/pod-resources" | quote }}, type: Directory}
        {{- with include "gpuvet.settingsVolume" . }}{{ nindent 8 . }}{{ end }}
{{- end }}
