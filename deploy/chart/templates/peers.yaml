{{- $service := .Values.peers.service }}
{{- $ingress := .Values.peers.ingress }}
{{- if .Values.peers.enabled }}
# Headless, since the tunnel's ports come and go with the jobs.
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-tunnel
  labels: {{- include "rota.labels" . | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "rota.labels" . | nindent 4 }}
{{- end }}
{{- if include "rota.exposesPeerPort" . }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-peers
  labels: {{- include "rota.labels" . | nindent 4 }}
  annotations: {{ toJson $service.annotations }}
spec:
  type: {{ $service.type | default "ClusterIP" }}
  selector: {{- include "rota.labels" . | nindent 4 }}
  {{- with $service.loadBalancerSourceRanges }}
  loadBalancerSourceRanges: {{ toJson . }}
  {{- end }}
  ports:
    - name: peers
      port: {{ $service.port }}
      targetPort: peers
      {{- with $service.nodePort }}
      nodePort: {{ . }}
      {{- end }}
{{- end }}
{{- if $ingress.host }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ .Release.Name }}-peers
  labels: {{- include "rota.labels" . | nindent 4 }}
  annotations: {{ toJson $ingress.annotations }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  rules:
    - host: {{ quote $ingress.host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ .Release.Name }}-peers, port: {name: peers}}
{{- end }}
