# Built from conf/kubernetes/Containerfile, and pushed to a registry of yours.
image:
  repository: gpuvet
  tag: ""  # the chart's version
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Any setting of gpuvet.conf, such as `gpus: {expected: 8}`. A change replaces the pods.
settings: {}

# Whether to keep new pods off a failed GPU. `false` lifts all our taints and rules.
enforce: true
# Taint only the failed card's DRA devices. The API server, the controller manager and the scheduler
# must all have the feature DRADeviceTaints: a scheduler without it hands out tainted devices.
deviceTaints: false
# Whether to set the node condition GPUFailed. Turn it off if Node Problem Detector sets that.
condition: true
# Confines each pod's token to its own node's taint, condition and devices.
admissionPolicy: true

# Each entry gets its own DaemonSets. Its `image`, `settings`, `nodeSelector`, `runtimeClassName`
# and `podAnnotations` are laid over the general ones.
vendors:
  amd:
    enabled: true
    nodeSelector: {feature.node.kubernetes.io/amd-gpu: "true"}
    resource: amd.com/gpu
    deviceClass: gpu.amd.com
  nvidia:
    enabled: true
    nodeSelector: {nvidia.com/gpu.present: "true"}
    runtimeClassName: nvidia
    resource: nvidia.com/gpu
    deviceClass: gpu.nvidia.com
  # For nodes that no operator has labelled.
  any:
    enabled: false
    nodeSelector: {gpuvet: enabled}

# For the daemon's pods and those of `gpuvet kubernetes`.
nodeSelector: {}
affinity: {}
# They must keep watching a node that was tainted for its GPUs.
tolerations:
  - operator: Exists
priorityClassName: system-node-critical
podAnnotations: {}
# A pod must be ready for `minReadySeconds` before the next is replaced, so a bad change stops early.
maxUnavailable: 10%
minReadySeconds: 10

# For the daemon's pods and for burns.
runtimeClassName: ""
extraVolumes: []
extraVolumeMounts: []
# The daemon's. Set no limits: a worker that is throttled or killed would count against its GPU.
resources:
  requests: {cpu: 50m, memory: 256Mi}

# The pods of `gpuvet kubernetes`.
agent:
  kubeletRoot: /var/lib/kubelet
  resources:
    requests: {cpu: 5m, memory: 32Mi}

# `auto` makes each where the Prometheus Operator has defined its kind. Add the labels by which your
# Prometheus selects them.
podMonitor:
  enabled: auto
  interval: 30s
  tlsConfig: {}  # as in a PodMonitor, for daemons that have `daemon.tls_certificate`
  labels: {}
prometheusRule:
  enabled: auto
  labels: {}
# A ConfigMap, with the label that Grafana's sidecar looks for.
dashboard:
  enabled: true
  labels: {grafana_dashboard: "1"}

# A burn asks for all of a node's GPUs, so it starts only when no other pod has any.
burn:
  vendor: ""  # a key of `vendors`
  gpus: 8  # as many as a node has
  claim: false  # ask through DRA, and not through the device plugin
  tolerations: []
  # A Job for each of these nodes, even if we have tainted it, and how long each burns.
  nodes: []
  duration: 10min
  # A CronJob for idle nodes, which gives way to any other pod.
  idle:
    schedule: ""  # such as "0 * * * *"
    pods: 8  # the most nodes that burn at once
    everyDays: 7  # a node that was burned more recently is passed over
    duration: 10min
    deadlineSeconds: 3000  # a run ends after this long, so it must exceed `idle.duration`
