# Made by tools/render-manifests from conf/helm/gpuvet/templates/account.yaml.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gpuvet
  namespace: gpuvet
