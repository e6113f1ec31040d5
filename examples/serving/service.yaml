# First: rota run --name digits-model -- python train.py
name: classifier
code: .
command: [python3, serve.py, "${{ service.model }}"]
replicas: 2
ports: [http]
resources: {cpu: 0.5}
service:
  model: digits-model
  ready: /healthz
  drain: 1s
