model:
  lr: 0.01
trainer:
  max_epochs: 12
logger:
  _target_: lightning.pytorch.loggers.CSVLogger
  save_dir: ${hydra:runtime.output_dir}
