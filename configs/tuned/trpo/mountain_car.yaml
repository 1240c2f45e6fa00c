# @package _global_
defaults:
  - trpo/plain
  - _self_

total_steps: 600_000
batch_size: 2000
algo:
  gae_lambda: 0.95
  entropy_coeff: 0.01  # or it settles on the first way up that it finds
  max_kl_step: 0.03
  max_kl_step_schedule: linear
  fisher_fraction: 0.5
