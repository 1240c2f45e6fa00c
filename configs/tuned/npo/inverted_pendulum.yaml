# @package _global_
total_steps: 500_000
algo:
  lr_schedule: linear
