name: mpi
code: .
ssh: true                     # how mpirun reaches other pods
params: {steps: 200}
timeout: 10m
roles:
  launcher:
    command: mpirun python train.py ${{ params.steps }}
    resources: {cpu: 0.1}
  worker:
    replicas: 2
    command: tail -f /dev/null
    helper: true              # stopped once the launcher is done
    resources: {cpu: 0.5}     # with `gpu: 4`, each takes four ranks
