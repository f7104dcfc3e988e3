# Made by tools/render-manifests from conf/helm/gpuvet/templates/daemonset.yaml.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: gpuvet
  namespace: gpuvet
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: gpuvet
  minReadySeconds: 10
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        app.kubernetes.io/name: gpuvet
      annotations: {}
    spec:
      nodeSelector: {"gpuvet":"enabled"}
      tolerations: [{"operator":"Exists"}]
      priorityClassName: "system-node-critical"
      affinity: {}
      imagePullSecrets: []
      # Drivers name a GPU's users by their process ids on the host.
      hostPID: true
      serviceAccountName: gpuvet
      automountServiceAccountToken: false
      # On NVIDIA nodes whose default runtime is not NVIDIA's:
      # runtimeClassName: nvidia
      containers:
        - name: gpuvet
          image: "gpuvet:0.2.0"
          imagePullPolicy: IfNotPresent
          # Only a new container is given the libraries of a new driver.
          args: [--set, daemon.node_name=$(NODE_NAME), --set, daemon.exit_on_new_driver=on]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            # NVIDIA's runtime then mounts the driver's libraries, without allocating a GPU.
            - name: NVIDIA_VISIBLE_DEVICES
              value: all
            - name: NVIDIA_DRIVER_CAPABILITIES
              value: compute,utility
          ports:
            - name: http
              containerPort: 10180
          # Do not use /health here: a failed GPU would restart the pod, or hide it from Prometheus.
          livenessProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /livez, port: http}
            timeoutSeconds: 5
          resources: {"requests":{"cpu":"50m","memory":"256Mi"}}
          # The only way to open every GPU without taking it from the scheduler.
          securityContext:
            privileged: true
          # The default path is under /dev, which here is the host's.
          terminationMessagePath: /run/termination-log
          volumeMounts:
            - {name: devices, mountPath: /dev}
            - {name: state, mountPath: /var/lib/gpuvet}
            - {name: socket, mountPath: /run/gpuvet}
            - {name: journal, mountPath: /var/log/journal, readOnly: true}
            - {name: runtime-journal, mountPath: /run/log, readOnly: true}
            - {name: machine-id, mountPath: /etc/machine-id, readOnly: true}
      volumes:
        # A container's own /dev is a copy, which lacks the files of a driver that loads later.
        - name: devices
          hostPath: {path: /dev, type: Directory}
        # On the host, so that a failure outlives the pod.
        - name: state
          hostPath: {path: /var/lib/gpuvet, type: DirectoryOrCreate}
        # On the host, for `gpuvet kubernetes`, and so that jobs' pods can mount its folder `jobs`.
        - name: socket
          hostPath: {path: /run/gpuvet, type: DirectoryOrCreate}
        # The drivers' messages. No type, since a host has its journal in only one of the two.
        - name: journal
          hostPath: {path: /var/log/journal}
        - name: runtime-journal
          hostPath: {path: /run/log}
        - name: machine-id
          hostPath: {path: /etc/machine-id, type: File}
