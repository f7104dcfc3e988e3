# The pod's service account. Its only rights are those that npd/ and taint/ give it.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gpuvet
  namespace: gpuvet
