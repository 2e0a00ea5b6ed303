{{- if not .Values.existingSecret }}
{{- $name := include "discern.name" . }}
{{- /* An upgrade keeps what the secret has, and makes anew what has been removed from it. */}}
{{- $data := (lookup "v1" "Secret" .Release.Namespace $name).data | default dict }}
{{- range list "client.token" "worker.token" "metrics.token" }}
{{- $_ := set $data . (get $data . | default (randAlphaNum 48 | b64enc)) }}
{{- end }}
{{- if not (hasKey $data "tls.key") }}
{{- $made := genSelfSignedCert "discern" nil (list "discern") 36500 }}
{{- $_ := set $data "tls.crt" (b64enc $made.Cert) }}
{{- $_ := set $data "tls.key" (b64enc $made.Key) }}
{{- end }}
{{- $addresses := dict "client" .Values.server.clientAddress "worker" (printf "%s.%s.svc:7411" $name .Release.Namespace) }}
{{- range $role, $address := $addresses }}
{{- $token := get $data (print $role ".token") | b64dec }}
{{- $access := dict "address" $address "token" $token "certificate" (get $data "tls.crt" | b64dec) }}
{{- $_ := set $data (print $role ".access") (toJson $access | b64enc) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name | quote }}
  {{- /* No instance label: Argo CD can track by it, and would prune a copy that serves as existingSecret. */}}
  labels: {app.kubernetes.io/name: discern}
data: {{- toYaml $data | nindent 2 }}
{{- end }}
