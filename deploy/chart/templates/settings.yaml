apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "rota.labels" . | nindent 4 }}
data:
  config.yaml: {{ include "rota.settings" . | quote }}
{{- if not .Values.keysSecret }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace (include "rota.keys" .)).data | default dict }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "rota.keys" . }}
  labels: {{- include "rota.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
data:
  token: {{ get $kept "token" | default (randAlphaNum 48 | b64enc) }}
  secret-key: {{ get $kept "secret-key" | default (randAlphaNum 48 | b64enc) }}
{{- end }}
{{- if and .Values.createJobsNamespace (not (contains "{" (include "rota.jobsNamespace" .))) }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ include "rota.jobsNamespace" . }}
  labels: {{- include "rota.labels" . | nindent 4 }}
  annotations:
    # It holds running tasks, and often the users' claims.
    helm.sh/resource-policy: keep
{{- end }}
