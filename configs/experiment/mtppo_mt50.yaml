# @package _global_
# The same as mtppo_mt10, on all fifty tasks.
defaults:
  - mtppo_mt10
  - _self_

total_steps: 100_000_000
batch_size: 50_000
sampler:
  n_envs: 50
env:
  id: MT50
