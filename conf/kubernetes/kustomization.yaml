apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: gpuvet
images:
  # Set newName to where you pushed the image.
  - name: gpuvet
    newName: gpuvet
    newTag: 0.2.0
resources:
  - namespace.yaml
  - account.yaml
  - daemonset.yaml
  # Needs the Prometheus Operator.
  # - podmonitor.yaml
components:
  # Sets the node condition GPUFailed.
  - npd
  # Holds pods' GPUs, and keeps new pods off a node whose GPU has failed.
  # - taint
