{{/* Each of these takes a dict of `root` and `part`, which is api, worker or migrate. */}}

{{- define "feedloom.name" -}}
{{ .root.Release.Name | trunc 50 | trimSuffix "-" }}-{{ .part }}
{{- end }}

{{- define "feedloom.selector" -}}
app.kubernetes.io/name: feedloom
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .part }}
{{- end }}

{{- define "feedloom.metadata" -}}
name: {{ include "feedloom.name" . | quote }}
labels:
  {{- include "feedloom.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .root.Release.Service }}
{{- end }}

{{- define "feedloom.pod" -}}
{{- $values := .root.Values -}}
automountServiceAccountToken: false
{{- /* A service named feedloom-api would add variables that look like misspelt settings. */}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: {type: RuntimeDefault}
imagePullSecrets:
  {{- range $values.image.pullSecrets }}
  - name: {{ quote . }}
  {{- end }}
nodeSelector: {{ toJson $values.nodeSelector }}
tolerations: {{ toJson $values.tolerations }}
volumes:
  - name: scratch
    emptyDir: {sizeLimit: 1Gi}
  {{- with $values.filesSecret }}
  - name: files
    secret: {secretName: {{ quote . }}, defaultMode: 0440}
  {{- end }}
{{- end }}

{{- define "feedloom.container" -}}
{{- $values := .root.Values -}}
name: {{ .part }}
image: {{ printf "%s:%s" $values.image.repository ($values.image.tag | default .root.Chart.AppVersion) | quote }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
envFrom:
  - secretRef: {name: {{ quote $values.secret }}}
env:
  {{- /* If no server is named, the embedded mode must fail for want of a folder, not keep posts in one pod. */}}
  - {name: FEEDLOOM_DATA_DIR, value: /proc/set-FEEDLOOM_POSTGRES-or-FEEDLOOM_KAFKA}
  {{- range $name, $value := omit $values.settings "FEEDLOOM_DATA_DIR" }}
  {{- /* Helm would write a million as 1e+06, and Kubernetes would expand $(NAME). */}}
  - name: {{ $name }}
    value: {{ ternary $value (toJson $value) (kindIs "string" $value) | replace "$" "$$" | quote }}
  {{- end }}
resources: {{ toJson (get $values .part).resources }}
volumeMounts:
  - {name: scratch, mountPath: /tmp}
  {{- if $values.filesSecret }}
  - {name: files, mountPath: /etc/feedloom, readOnly: true}
  {{- end }}
{{- end }}
