# @package _global_
defaults:
  - ppo/plain
  - _self_

total_steps: 300_000
algo:
  lr_schedule: linear
