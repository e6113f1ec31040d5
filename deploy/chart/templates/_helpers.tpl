{{- define "rota.labels" -}}
app.kubernetes.io/name: rota
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{- define "rota.jobsNamespace" -}}
{{ .Values.jobsNamespace | default (printf "%s-jobs" .Release.Name) }}
{{- end }}

{{- define "rota.keys" -}}
{{ .Values.keysSecret | default (printf "%s-keys" .Release.Name) }}
{{- end }}

{{- define "rota.port" -}}
{{ .Values.service.port | default (ternary 80 443 (empty .Values.tlsSecret)) }}
{{- end }}

{{- define "rota.settings" -}}
{{- $kubernetes := dict "namespace" (include "rota.jobsNamespace" .) "deployment" (printf "%s/%s" .Release.Namespace .Release.Name) }}
{{- $own := dict "backend" "kubernetes" "kubernetes" $kubernetes "listen" (dict "host" "0.0.0.0" "port" 8080) }}
{{- $_ := set $own "token_file" "/etc/rota/keys/token" }}
{{- $_ := set $own "secret_key_file" "/etc/rota/keys/secret-key" }}
{{- if .Values.tlsSecret }}
{{- $_ := set $own.listen "tls" (dict "certificate" "/etc/rota/tls/tls.crt" "key" "/etc/rota/tls/tls.key") }}
{{- end }}
{{- if .Values.oidcSecret }}
{{- $_ := set $own "oidc" (dict "client_secret_file" "/etc/rota/oidc/client-secret") }}
{{- end }}
{{- if .Values.storageClaim }}
{{- $_ := set $own "storage" "/storage" }}
{{- else if not .Values.settings.storage }}
{{- fail "set storageClaim or settings.storage: logs and files must outlast a pod" }}
{{- end }}
{{- mergeOverwrite (deepCopy .Values.settings) $own | toPrettyJson }}
{{- end }}
