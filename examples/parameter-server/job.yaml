name: parameter-server
code: .
params: {lr: 0.5, steps: 600}
timeout: 10m
roles:
  ps:
    command: [python, ps.py, "${{ params.lr }}"]
    ports: [rpc]
    helper: true              # stopped once the workers are done
    resources: {cpu: 0.3}
  worker:
    replicas: 2
    command: [python, worker.py, "${{ params.steps }}"]
    resources: {cpu: 0.3}
