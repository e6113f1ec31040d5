{{- $scheme := ternary "HTTP" "HTTPS" (empty .Values.tlsSecret) }}
{{- $secrets := dict "keys" (include "rota.keys" .) "tls" .Values.tlsSecret "oidc" .Values.oidcSecret }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "rota.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    # An image that never becomes ready must leave the old replicas serving.
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "rota.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "rota.labels" . | nindent 8 }}
      annotations:
        checksum/settings: {{ include "rota.settings" . | sha256sum }}
    spec:
      serviceAccountName: {{ .Release.Name }}
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "rota.labels" . | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          image: {{ required "set image to one built from deploy/Dockerfile" .Values.image | quote }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          command: [python, -m, rota.server]
          env:
            - {name: ROTA_HOME, value: /var/lib/rota/home}
            - {name: ROTA_CONFIG, value: /etc/rota/settings/config.yaml}
            - name: ROTA_DATABASE
              valueFrom:
                secretKeyRef:
                  name: {{ required "set envSecret to a Secret that holds ROTA_DATABASE" .Values.envSecret }}
                  key: ROTA_DATABASE
          envFrom:
            - secretRef: {name: {{ .Values.envSecret | quote }}}
          ports:
            - {name: http, containerPort: 8080}
            {{- if include "rota.exposesPeerPort" . }}
            - {name: peers, containerPort: 7447}
            {{- end }}
          startupProbe:
            {httpGet: {path: /healthz, port: http, scheme: {{ $scheme }} }, periodSeconds: 1, failureThreshold: 600}
          livenessProbe:
            {httpGet: {path: /healthz, port: http, scheme: {{ $scheme }} }, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe:
            {httpGet: {path: /readyz, port: http, scheme: {{ $scheme }} }, periodSeconds: 3, timeoutSeconds: 5}
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /var/lib/rota}
            - {name: tmp, mountPath: /tmp}
            - {name: settings, mountPath: /etc/rota/settings}
            {{- range $name, $secret := $secrets }}
            {{- if $secret }}
            - {name: {{ $name }}, mountPath: /etc/rota/{{ $name }} }
            {{- end }}
            {{- end }}
            {{- if .Values.storageClaim }}
            - {name: storage, mountPath: /storage}
            {{- end }}
      volumes:
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - {name: settings, configMap: {name: {{ .Release.Name | quote }}}}
        {{- range $name, $secret := $secrets }}
        {{- if $secret }}
        - {name: {{ $name }}, secret: {secretName: {{ $secret | quote }} } }
        {{- end }}
        {{- end }}
        {{- if .Values.storageClaim }}
        - {name: storage, persistentVolumeClaim: {claimName: {{ .Values.storageClaim | quote }}}}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "rota.labels" . | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "rota.labels" . | nindent 4 }}
  ports:
    - {name: http, port: {{ include "rota.port" . }}, targetPort: http}
