# @package _global_
total_steps: 200_000
algo:
  lr_schedule: linear
