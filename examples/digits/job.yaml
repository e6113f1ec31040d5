name: digits
code: .
params: {lr: 1e-2, epochs: 30}
retries: 2
timeout: 10m
roles:
  worker:
    replicas: 2
    command: python train.py --lr ${{ params.lr }} --epochs ${{ params.epochs }}
    resources: {cpu: 0.5}     # so that both fit on a one-core machine
