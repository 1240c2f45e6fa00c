# @package _global_
defaults:
  - ppo/plain
  - _self_

total_steps: 300_000
batch_size: 2000
algo:
  discount: 0.95  # a swing takes about 20 steps
  lr: 1.0e-3
  lr_schedule: linear
