{{- if .Values.burn.idle.schedule }}
{{- if .Values.burn.claim }}
{{- fail "burn.idle cannot be used with burn.claim: the scheduler takes no claimed device back for another pod" }}
{{- end }}
{{- $values := include "gpuvet.burnValues" . | fromJson }}
{{- $idle := $values.burn.idle }}
{{- if ge (include "gpuvet.seconds" $idle.duration | float64) (float64 $idle.deadlineSeconds) }}
{{- fail "burn.idle.deadlineSeconds must exceed burn.idle.duration, or no burn could finish" }}
{{- end }}
{{- $_ := set $values.burn "duration" $idle.duration }}
{{- /* The kubelet expands $(NAME) in a command, and reads $$ as $. */}}
{{- $script := .Files.Get "files/burn-if-due" | replace "$" "$$" }}
{{- $command := list "bash" "-c" $script "burn-if-due" (toString (int $idle.everyDays)) }}
# Any other pod preempts a burn, and autoscalers add no node for one.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: gpuvet-idle-burn
value: -2147483648
preemptionPolicy: Never
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: gpuvet-idle-burn
  namespace: {{ .Release.Namespace }}
spec:
  schedule: {{ quote $idle.schedule }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # With an index for each pod, one that fails or is preempted does not end the others.
      completionMode: Indexed
      completions: {{ int $idle.pods }}
      parallelism: {{ int $idle.pods }}
      backoffLimitPerIndex: 0
      activeDeadlineSeconds: {{ int $idle.deadlineSeconds }}
      template:
        {{- include "gpuvet.burnPod" (dict "values" $values "command" $command "tolerations" list) | nindent 8 }}
          affinity: {{ toJson $values.affinity }}
          priorityClassName: gpuvet-idle-burn
          terminationGracePeriodSeconds: 10
{{- end }}
