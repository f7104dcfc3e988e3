apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
configMapGenerator:
  - name: gpuvet-npd
    namespace: gpuvet
    files: [check-gpuvet, gpuvet-monitor.json]
patches:
  - path: sidecar.yaml
