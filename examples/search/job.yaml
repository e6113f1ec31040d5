name: digits-search
code: .
params: {epochs: 81}
jobs:
  prepare:
    command: python prepare.py
  train:
    needs: [prepare]
    command: >-
      python train.py ${{ jobs.prepare.outputs }}
      --lr ${{ params.lr }} --width ${{ params.width }} --epochs ${{ params.epochs }}
    sweep:
      method: random
      params:
        lr: {min: 1e-4, max: 3, log: true}
        width: [16, 64, 128]
      metric: {name: validation_loss, goal: min}
      max_trials: 18
      parallel: 2
      early_stopping: {min_steps: 3, reduction: 3}
  evaluate:
    needs: [train]
    command: python evaluate.py ${{ jobs.prepare.outputs }} ${{ jobs.train.outputs }}
