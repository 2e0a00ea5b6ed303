{{/* A StatefulSet's name is limited to 52 characters, of which the suffix "-server" takes 7. */}}
{{- define "discern.name" -}}
{{ .Release.Name | trunc 45 | trimSuffix "-" }}
{{- end }}

{{- define "discern.secretName" -}}
{{ .Values.existingSecret | default (include "discern.name" .) }}
{{- end }}

{{- define "discern.labels" -}}
app.kubernetes.io/name: discern
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "discern.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "discern.container" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}
