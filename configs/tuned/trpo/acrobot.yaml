# @package _global_
defaults:
  - trpo/plain
  - _self_

total_steps: 300_000
batch_size: 2000
algo:
  gae_lambda: 0.95
  max_kl_step: 0.02
  max_kl_step_schedule: linear
