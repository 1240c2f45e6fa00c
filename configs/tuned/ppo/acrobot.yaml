# @package _global_
total_steps: 300_000
algo:
  lr_schedule: linear
