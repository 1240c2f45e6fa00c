# @package _global_
defaults:
  - ppo/plain
  - _self_

total_steps: 600_000
batch_size: 8000  # whole episodes, so that no batch holds only their starts
algo:
  minibatch_size: 500
  lr: 1.0e-3
  lr_schedule: linear
