# Adds a Node Problem Detector, with only our plugin, to gpuvet's pod.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: gpuvet
  namespace: gpuvet
spec:
  template:
    metadata:
      annotations:
        kubectl.kubernetes.io/default-container: gpuvet
    spec:
      automountServiceAccountToken: true
      containers:
        - name: node-problem-detector
          image: registry.k8s.io/node-problem-detector/node-problem-detector:v0.8.20
          command:
            - /node-problem-detector
            - --config.custom-plugin-monitor=/gpuvet/gpuvet-monitor.json
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: GPUVET_MEMORY
              value: /memory/failure
          resources:
            requests: {cpu: 10m, memory: 64Mi}
          volumeMounts:
            - {name: plugin, mountPath: /gpuvet, readOnly: true}
            - {name: plugin-memory, mountPath: /memory}
      volumes:
        # On the host, so that a failure is still reported while a new pod's daemon starts.
        - name: plugin-memory
          hostPath: {path: /var/lib/gpuvet-npd, type: DirectoryOrCreate}
        - name: plugin
          configMap:
            name: gpuvet-npd
            defaultMode: 0755
