# @package _global_
total_steps: 1_000_000
algo:
  lr: 1.0e-2
  lr_schedule: linear
