{{- $jobs := include "rota.jobsNamespace" . }}
{{- $everywhere := contains "{" $jobs }}
{{- $kubernetes := .Values.settings.kubernetes | default dict }}
{{- $name := printf "%s-%s" .Release.Namespace .Release.Name }}
{{- define "rota.subjects" }}
subjects:
  - {kind: ServiceAccount, name: {{ .Release.Name | quote }}, namespace: {{ .Release.Namespace | quote }}}
{{- end -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}
---
# To see what is free.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-capacity
rules:
  - {apiGroups: [""], resources: [nodes, pods], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-capacity
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-capacity}
{{- include "rota.subjects" . }}
---
# To run jobs.
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ ternary "ClusterRole" "Role" $everywhere }}
metadata:
  name: {{ $name }}-jobs
  {{- if not $everywhere }}
  namespace: {{ $jobs }}
  {{- end }}
rules:
  - {apiGroups: [""], resources: [pods, secrets, services], verbs: [create, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [patch]}
  {{- if eq ($kubernetes.services | default "" | lower) "kserve" }}
  - {apiGroups: [serving.kserve.io], resources: [inferenceservices], verbs: [get, create, patch, delete]}
  {{- end }}
  - {apiGroups: [apps], resources: [deployments], verbs: [get, create, patch, delete]}
  - {apiGroups: [""], resources: [pods/exec, pods/portforward], verbs: [get, create]}
  - {apiGroups: [""], resources: [events], verbs: [list]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get]}
  - {apiGroups: [metrics.k8s.io], resources: [pods], verbs: [list]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [create, delete]}
  {{- if $everywhere }}
  - {apiGroups: [""], resources: [namespaces], verbs: [create]}
  {{- end }}
  {{- if eq ($kubernetes.scheduler | default "") "volcano" }}
  - {apiGroups: [scheduling.volcano.sh], resources: [podgroups], verbs: [create, delete]}
  {{- end }}
  {{- range $kind, $allowed := $kubernetes.kinds }}
  - apiGroups: [{{ $allowed.api_version | splitList "/" | first | quote }}]
    resources: [{{ $allowed.plural | default (printf "%ss" (lower $kind)) | quote }}]
    verbs: [create, delete, list, watch]
  {{- end }}
  {{- if $kubernetes.kinds }}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ ternary "ClusterRoleBinding" "RoleBinding" $everywhere }}
metadata:
  name: {{ $name }}-jobs
  {{- if not $everywhere }}
  namespace: {{ $jobs }}
  {{- end }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ ternary "ClusterRole" "Role" $everywhere }}, name: {{ $name }}-jobs}
{{- include "rota.subjects" . }}
---
# For `rota admin image`.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .Release.Name }}-self
rules:
  - {apiGroups: [apps], resources: [deployments], resourceNames: [{{ .Release.Name | quote }}], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .Release.Name }}-self
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Release.Name }}-self}
{{- include "rota.subjects" . }}
