# @package _global_
defaults:
  - ppo/plain
  - _self_

total_steps: 600_000
algo:
  entropy_coeff: 0.01  # or it settles on the first way up that it finds
  lr: 2.0e-3
  lr_schedule: linear
