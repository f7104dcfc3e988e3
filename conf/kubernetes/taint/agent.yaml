# Made by tools/render-manifests from conf/helm/gpuvet/templates/agent.yaml.
# `gpuvet kubernetes` has a pod of its own, with no GPU runtime, so that it can lift its taint from a
# node that is waiting for its driver.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: gpuvet-agent
  namespace: gpuvet
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: gpuvet-agent
  minReadySeconds: 10
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        app.kubernetes.io/name: gpuvet-agent
      annotations: {}
    spec:
      nodeSelector: {"gpuvet":"enabled"}
      tolerations: [{"operator":"Exists"}]
      priorityClassName: "system-node-critical"
      affinity: {}
      imagePullSecrets: []
      serviceAccountName: gpuvet
      containers:
        - name: agent
          image: "gpuvet:0.2.0"
          imagePullPolicy: IfNotPresent
          command: [gpuvet, kubernetes]
          args:
            - --taint=node
            - --no-condition
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            # NVIDIA's images ask for every GPU.
            - {name: NVIDIA_VISIBLE_DEVICES, value: void}
          resources: {"requests":{"cpu":"5m","memory":"32Mi"}}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: socket, mountPath: /run/gpuvet, readOnly: true}
            # So that a failure is seen while the daemon is down.
            - {name: state, mountPath: /var/lib/gpuvet, readOnly: true}
            - {name: kubelet, mountPath: /var/lib/kubelet/pod-resources, readOnly: true}
      volumes:
        - name: socket
          hostPath: {path: /run/gpuvet, type: DirectoryOrCreate}
        - name: state
          hostPath: {path: /var/lib/gpuvet, type: DirectoryOrCreate}
        - name: kubelet
          hostPath: {path: "/var/lib/kubelet/pod-resources", type: Directory}
