{{- define "gpuvet.policyHead" -}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ . }}
spec:
  policyName: {{ . }}
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ . }}
spec:
  failurePolicy: Fail
  matchConditions:
    # In any namespace, so that moving gpuvet to another does not lift the limits.
    - name: is-gpuvet
      expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:gpuvet$')
  variables:
    - name: ownNode
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
{{- end }}

{{- if .Values.admissionPolicy }}
# A role can only allow changes to all nodes and all rules. These policies narrow that to our taint,
# our condition and the devices of the pod's own node. They need Kubernetes 1.30.
{{ include "gpuvet.policyHead" "gpuvet-taint" }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes, nodes/status]}
  validations:
    - message: gpuvet may change only the node that its pod is on
      expression: variables.ownNode == [object.metadata.name]
    - message: gpuvet may change only the taint gpuvet/failed:NoSchedule
      expression: >-
        object.spec.?taints.orValue([])
        .filter(taint, taint.key != 'gpuvet/failed' || taint.effect != 'NoSchedule')
        == oldObject.spec.?taints.orValue([])
        .filter(taint, taint.key != 'gpuvet/failed' || taint.effect != 'NoSchedule')
    - message: gpuvet may change only the condition GPUFailed
      expression: >-
        object.status.?conditions.orValue([]).filter(condition, condition.type != 'GPUFailed')
        == oldObject.status.?conditions.orValue([]).filter(condition, condition.type != 'GPUFailed')
    {{- range $part, $free := dict "metadata" "managedFields" "spec" "taints" "status" "conditions" }}
    - message: gpuvet may change only a node's taint and condition
      expression: >-
        [[dyn(object.{{ $part }}), dyn(oldObject.{{ $part }})], [dyn(oldObject.{{ $part }}), dyn(object.{{ $part }})]]
        .all(pair, pair[0].all(key, key == '{{ $free }}' || (key in pair[1] && pair[0][key] == pair[1][key])))
    {{- end }}
{{ include "gpuvet.policyHead" "gpuvet-devices" }}
    - name: rule
      expression: "request.operation == 'DELETE' ? oldObject : object"
  matchConstraints:
    resourceRules:
      - apiGroups: [resource.k8s.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: [devicetaintrules]
  validations:
    # A selector that lacks a field matches devices all over the cluster.
    - message: gpuvet may change only rules for a GPU of the node that its pod is on
      expression: >-
        variables.ownNode == [variables.rule.spec.?deviceSelector.?pool.orValue('')]
        && variables.rule.spec.?deviceSelector.?driver.orValue('') in ['gpu.amd.com', 'gpu.nvidia.com']
        && variables.rule.spec.?deviceSelector.?device.orValue('') != ''
    - message: gpuvet may change only the taint gpuvet/failed:NoSchedule
      expression: >-
        variables.rule.spec.taint.key == 'gpuvet/failed'
        && variables.rule.spec.taint.effect == 'NoSchedule'
{{- end }}
