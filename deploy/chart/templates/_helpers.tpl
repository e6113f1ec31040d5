{{- define "rota.labels" -}}
app.kubernetes.io/name: rota
app.kubernetes.io/instance: {{ .Release.Name | quote }}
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

{{- define "rota.exposesPeerPort" -}}
{{- if or .Values.peers.service.type .Values.peers.ingress.host }}
{{- if not .Values.peers.enabled }}
{{- fail "set peers.enabled too, to expose the peer port" }}
{{- end -}}
true
{{- end }}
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
{{- if .Values.peers.enabled }}
{{- $given := .Values.settings.kubernetes | default dict }}
{{- $domain := $given.cluster_domain | default "cluster.local" }}
{{- $_ := set $kubernetes "tunnel_host" (printf "%s-tunnel.%s.svc.%s" .Release.Name .Release.Namespace $domain) }}
{{- $namespace := dict "matchLabels" (dict "kubernetes.io/metadata.name" .Release.Namespace) }}
{{- $server := dict "namespaceSelector" $namespace "podSelector" (dict "matchLabels" (include "rota.labels" . | fromYaml)) }}
{{- $allowed := ($given.network_policy | default dict).allow_from | default list }}
{{- $_ := set $kubernetes "network_policy" (dict "allow_from" (append $allowed $server)) }}
{{- end }}
{{- if .Values.storageClaim }}
{{- $_ := set $own "storage" "/storage" }}
{{- else if not .Values.settings.storage }}
{{- fail "set storageClaim or settings.storage: logs and files must outlast a pod" }}
{{- end }}
{{- mergeOverwrite (deepCopy .Values.settings) $own | toPrettyJson }}
{{- end }}
