# @package _global_
defaults:
  - trpo/plain
  - _self_

total_steps: 300_000
batch_size: 2000
algo:
  discount: 0.95  # a swing takes about 20 steps
  gae_lambda: 0.95
  max_kl_step: 0.03
  max_kl_step_schedule: linear
  fisher_fraction: 0.5
