# Built from deploy/Dockerfile. Required.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []
replicas: 2

# A Secret whose entries become the server's variables. Required.
# It holds ROTA_DATABASE, a PostgreSQL URL, and for S3 the usual AWS_* variables.
envSecret: ""

# A ReadWriteMany claim for logs and files. Give this, or `storage: s3://...` under `settings`.
storageClaim: ""

# A Secret with the entries `token` and `secret-key`. By default the chart makes one, and keeps it when the
# release is uninstalled: stored secrets cannot be read without it.
keysSecret: ""

# A Secret of the type kubernetes.io/tls. With it, the server speaks only HTTPS.
tlsSecret: ""

# A Secret with the entry `client-secret`, for `settings.oidc`.
oidcSecret: ""

# Where tasks run. By default, the release's name and "-jobs". With {user} or {queue} in it, Rota makes the
# namespaces, and its rights then cover the whole cluster.
jobsNamespace: ""
createJobsNamespace: true

# Rota's own settings, as in config.yaml.
settings:
  owner: admin
  log_format: json

service:
  type: ClusterIP
  # By default 80, or 443 with tlsSecret.
  port: null

# Federated jobs with other sites. A site that only dials out needs no more than `enabled`.
peers:
  # Lets tasks and the server reach each other, for the tunnel.
  enabled: false
  service:
    # ClusterIP, NodePort or LoadBalancer, to expose the peer port. An Ingress needs none.
    type: ""
    port: 7447
    nodePort: null
    annotations: {}
    loadBalancerSourceRanges: []
  # Its controller must pass TLS through, by the name that the caller asks for.
  ingress:
    # A name of its own, to expose the peer port.
    host: ""
    className: ""
    annotations:
      nginx.ingress.kubernetes.io/ssl-passthrough: "true"

resources:
  requests: {cpu: 250m, memory: 256Mi}
nodeSelector: {}
tolerations: []
