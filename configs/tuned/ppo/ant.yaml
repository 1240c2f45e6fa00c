# @package _global_
defaults:
  - ppo/plain
  - _self_

policy:
  init_std: 0.3  # at 1, noise costs more than staying upright pays
baseline:
  lr_schedule: linear
algo:
  discount: 0.98
  gae_lambda: 0.85
  lr: 2.0e-4
  lr_schedule: linear
  update_epochs: 6
