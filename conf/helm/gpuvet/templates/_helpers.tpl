{{/*
The objects have fixed names, whatever the release is called: two daemons cannot share a node.

Most templates here take one vendor's values, as "gpuvet.vendors" gives them: the general values with
that vendor's laid over them, plus `vendor`, `suffix` for names, and `settingsFile`.
*/}}
{{- define "gpuvet.vendors" -}}
{{- $all := dict }}
{{- range $vendor, $own := .Values.vendors }}
{{- if $own.enabled }}
{{- $values := mergeOverwrite (deepCopy (omit $.Values "vendors")) (deepCopy $own) }}
{{- $_ := set $values "vendor" $vendor }}
{{- $_ = set $values "suffix" (ternary "" (print "-" $vendor) (eq $vendor "any")) }}
{{- $_ = set $values.image "tag" (default $.Chart.AppVersion $values.image.tag) }}
{{- $_ = set $values "settingsFile" (include "gpuvet.settingsFile" (list $ $values.settings)) }}
{{- $_ = set $all $vendor $values }}
{{- end }}
{{- end }}
{{- if not $all }}
{{- fail "no entry of `vendors` is enabled, so no node would be watched" }}
{{- end }}
{{- toJson $all }}
{{- end }}

{{/* The settings as gpuvet.conf. Keys are checked against the sample file, which lists them all. */}}
{{- define "gpuvet.settingsFile" -}}
{{- $sample := (first .).Files.Get "files/gpuvet.conf" }}
{{- $fixed := list "daemon.listen" "daemon.socket" "daemon.state_dir" "daemon.node_name" "daemon.exit_on_new_driver" }}
{{- range $section, $settings := last . }}
{{- $known := regexFind (printf `(?m)^\[%s\]\n(([^\[\n].*)?\n)*` (regexQuoteMeta $section)) $sample }}
{{- printf "[%s]\n" $section }}
{{- range $key, $value := $settings }}
{{- if not (contains (printf "\n#%s =" $key) $known) }}
{{- fail (printf "settings.%s.%s is not a setting; gpuvet.conf(5) lists them" $section $key) }}
{{- else if has (print $section "." $key) $fixed }}
{{- fail (printf "settings.%s.%s is set by the chart, and cannot be changed" $section $key) }}
{{- end }}
{{- printf "%s = %s\n" $key (join ", " (kindIs "float64" $value | ternary (int64 $value) $value)) }}
{{- end }}
{{- end }}
{{- end }}

{{/* Takes a name, and a vendor's values. */}}
{{- define "gpuvet.labels" -}}
app.kubernetes.io/name: {{ first . }}
{{- if (last .).suffix }}
app.kubernetes.io/component: {{ (last .).vendor }}
{{- end }}
{{- end }}

{{- define "gpuvet.image" -}}
image: {{ print .image.repository ":" .image.tag | quote }}
imagePullPolicy: {{ .image.pullPolicy }}
{{- end }}

{{- define "gpuvet.pullSecrets" -}}
imagePullSecrets: {{ toJson .imagePullSecrets }}
{{- end }}

{{- define "gpuvet.rollout" -}}
minReadySeconds: {{ .minReadySeconds }}
updateStrategy:
  rollingUpdate:
    maxUnavailable: {{ .maxUnavailable }}
{{- end }}

{{- define "gpuvet.placement" -}}
nodeSelector: {{ toJson .nodeSelector }}
tolerations: {{ toJson .tolerations }}
priorityClassName: {{ quote .priorityClassName }}
{{- end }}

{{/*
The settings are an annotation, which the pod sees as a file. Unlike a ConfigMap, it changes only
with the pod, so a pod that a rollout has not reached can still restart with its old settings.
*/}}
{{- define "gpuvet.annotations" -}}
{{- $ours := ternary (dict) (dict "gpuvet/settings" .settingsFile) (empty .settingsFile) }}
{{- toJson (merge $ours (default dict .podAnnotations)) }}
{{- end }}

{{- define "gpuvet.settingsMount" -}}
{{- if .settingsFile -}}
- {name: settings, mountPath: /etc/gpuvet, readOnly: true}
{{- end }}
{{- end }}

{{- define "gpuvet.settingsVolume" -}}
{{- if .settingsFile -}}
- name: settings
  downwardAPI:
    items:
      - {path: gpuvet.conf, fieldRef: {fieldPath: "metadata.annotations['gpuvet/settings']"}}
{{- end }}
{{- end }}

{{- define "gpuvet.nodeName" -}}
- name: NODE_NAME
  valueFrom:
    fieldRef:
      fieldPath: spec.nodeName
{{- end }}

{{- define "gpuvet.unprivileged" -}}
securityContext:
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  readOnlyRootFilesystem: true
{{- end }}

{{/* What the daemon and a burn both mount. */}}
{{- define "gpuvet.hostMounts" -}}
- {name: socket, mountPath: /run/gpuvet}
- {name: journal, mountPath: /var/log/journal, readOnly: true}
- {name: runtime-journal, mountPath: /run/log, readOnly: true}
- {name: machine-id, mountPath: /etc/machine-id, readOnly: true}
{{- with include "gpuvet.settingsMount" . }}{{ nindent 0 . }}{{ end }}
{{- with .extraVolumeMounts }}{{ toYaml . | nindent 0 }}{{ end }}
{{- end }}

{{- define "gpuvet.hostVolumes" -}}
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
{{- with include "gpuvet.settingsVolume" . }}{{ nindent 0 . }}{{ end }}
{{- with .extraVolumes }}{{ toYaml . | nindent 0 }}{{ end }}
{{- end }}

{{/* Takes the root, a value that is true, false or "auto", and a kind. Empty for false. */}}
{{- define "gpuvet.wantsKind" -}}
{{- $served := (first .).Capabilities.APIVersions.Has (print "monitoring.coreos.com/v1/" (last .)) }}
{{- if ternary $served (index . 1) (kindIs "string" (index . 1)) }}true{{ end }}
{{- end }}
