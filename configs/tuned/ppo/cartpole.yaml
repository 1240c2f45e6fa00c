# @package _global_
defaults:
  - ppo/plain
  - _self_

total_steps: 200_000
batch_size: 2000
algo:
  # Once no episode fails, the advantages are noise, and full-sized steps would wander off.
  lr_schedule: linear
  clip_range_schedule: linear
  update_epochs: 5
  entropy_coeff: 0.01
