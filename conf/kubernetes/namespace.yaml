apiVersion: v1
kind: Namespace
metadata:
  name: gpuvet
  labels:
    pod-security.kubernetes.io/enforce: privileged
