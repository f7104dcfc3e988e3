{{/*
NVIDIA's operator, from 26.7, changes this label to clear a node of the driver's clients. Earlier
ones do not set it, which NotIn also matches.
*/}}
{{- define "gpuvet.daemonAffinity" -}}
{{- $affinity := deepCopy (default dict .affinity) }}
{{- if eq .vendor "nvidia" }}
{{- $key := "requiredDuringSchedulingIgnoredDuringExecution" }}
{{- $terms := dig "nodeAffinity" $key "nodeSelectorTerms" (list dict) $affinity }}
{{- $unpaused := dict "key" "nvidia.com/gpu.deploy.client" "operator" "NotIn" "values" (list "paused-for-driver-upgrade" "paused-for-mig-change" "false") }}
{{- range $terms }}
{{- $_ := set . "matchExpressions" (append (default list .matchExpressions) $unpaused) }}
{{- end }}
{{- $affinity = mergeOverwrite $affinity (dict "nodeAffinity" (dict $key (dict "nodeSelectorTerms" $terms))) }}
{{- end }}
{{- toJson $affinity }}
{{- end }}

{{- range include "gpuvet.vendors" . | fromJson }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: gpuvet{{ .suffix }}
  namespace: {{ $.Release.Namespace }}
spec:
  selector:
    matchLabels:
      {{- include "gpuvet.labels" (list "gpuvet" .) | nindent 6 }}
  {{- include "gpuvet.rollout" . | nindent 2 }}
  template:
    metadata:
      labels:
        {{- include "gpuvet.labels" (list "gpuvet" .) | nindent 8 }}
      annotations: {{ include "gpuvet.annotations" . }}
    spec:
      {{- include "gpuvet.placement" . | nindent 6 }}
      affinity: {{ include "gpuvet.daemonAffinity" . }}
      {{- include "gpuvet.pullSecrets" . | nindent 6 }}
      # Drivers name a GPU's users by their process ids on the host.
      hostPID: true
      serviceAccountName: gpuvet
      automountServiceAccountToken: false
      {{- if .runtimeClassName }}
      runtimeClassName: {{ .runtimeClassName }}
      {{- else }}
      # On NVIDIA nodes whose default runtime is not NVIDIA's:
      # runtimeClassName: nvidia
      {{- end }}
      containers:
        - name: gpuvet
          {{- include "gpuvet.image" . | nindent 10 }}
          # Only a new container is given the libraries of a new driver.
          args: [--set, daemon.node_name=$(NODE_NAME), --set, daemon.exit_on_new_driver=on]
          env:
            {{- include "gpuvet.nodeName" . | nindent 12 }}
            # NVIDIA's runtime then mounts the driver's libraries, without allocating a GPU.
            - name: NVIDIA_VISIBLE_DEVICES
              value: all
            - name: NVIDIA_DRIVER_CAPABILITIES
              value: compute,utility
          ports:
            - name: http
              containerPort: 10180
          # Do not use /health here: a failed GPU would restart the pod, or hide it from Prometheus.
          {{- if dig "daemon" "tls_certificate" "" (default dict .settings) }}
          livenessProbe: {tcpSocket: {port: http}, periodSeconds: 20}
          readinessProbe: {tcpSocket: {port: http}}
          {{- else }}
          livenessProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /livez, port: http}
            timeoutSeconds: 5
          {{- end }}
          resources: {{ toJson .resources }}
          # The only way to open every GPU without taking it from the scheduler.
          securityContext:
            privileged: true
          # The default path is under /dev, which here is the host's.
          terminationMessagePath: /run/termination-log
          volumeMounts:
            - {name: devices, mountPath: /dev}
            - {name: state, mountPath: /var/lib/gpuvet}
            {{- include "gpuvet.hostMounts" . | nindent 12 }}
      volumes:
        # A container's own /dev is a copy, which lacks the files of a driver that loads later.
        - name: devices
          hostPath: {path: /dev, type: Directory}
        # On the host, so that a failure outlives the pod.
        - name: state
          hostPath: {path: /var/lib/gpuvet, type: DirectoryOrCreate}
        {{- include "gpuvet.hostVolumes" . | nindent 8 }}
{{- end }}
